"""The Gene Ontology of an organism: downloaded once, and kept as a GMT file."""

import gzip
import logging
import re
import tempfile
import zlib
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

from parcella.core.errors import InputError
from parcella.core.progress import step
from parcella.io.exports.writing import whole_file

SOURCE = "https://current.geneontology.org"
ANNOTATIONS = {"human": "HUMAN-uniprot", "mouse": "MOUSE-mod", "zebrafish": "DANRE-mod"}
TERM_SIZES = range(10, 501)
# Their entries are molecules, under names that no table of counts uses.
NOT_GENE_DATABASES = ("RNAcentral", "ComplexPortal")
NOT_GENE_TYPE = re.compile(r"(rna|transcript|ribozyme|complex)$", re.IGNORECASE)


def gene_ontology(organism: str) -> Path:
    """Get the Gene Ontology of an organism as a GMT file, which `parcella.enrich` takes.

    The ontology is downloaded on first use and kept in Parcella's cache. Delete the file to get a
    newer release.

    Parameters
    ----------
    organism
        `"human"`, `"mouse"` or `"zebrafish"`.

    Returns
    -------
    The path of the file. It holds the terms of 10 to 500 genes, each with the genes of its
    descendants. The RNA molecules and protein complexes that the consortium also annotates are
    not counted.

    Examples
    --------
    >>> parcella.biology.gene_ontology("mouse")
    """
    import pooch

    organism = organism.lower()
    if organism not in ANNOTATIONS:
        raise InputError(f"The Gene Ontology is here for {list(ANNOTATIONS)}, not {organism!r}.")
    # A file cached without "_genes" counted RNAs and complexes too, and must not be reused.
    path = Path(pooch.os_cache("parcella")) / f"gene_ontology_{organism}_genes.gmt"
    if path.is_file():
        return path
    logging.getLogger("parcella").info("Downloading the Gene Ontology (CC BY 4.0) to %s.", path)
    failure = f"The Gene Ontology could not be downloaded from {SOURCE}"
    download = pooch.HTTPDownloader(timeout=20)
    try:
        with step("Downloading the Gene Ontology"), tempfile.TemporaryDirectory() as folder:
            obo, gaf = Path(folder, "obo"), Path(folder, "gaf")
            download(f"{SOURCE}/ontology/go-basic.obo", obo, None)
            download(f"{SOURCE}/annotations/gaf/{ANNOTATIONS[organism]}.gaf.gz", gaf, None)
            lines = _gmt_lines(obo.read_text(encoding="utf-8"), _annotations(gaf))
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise InputError(f"{failure} ({type(error).__name__}). Give a GMT file.") from error
    if not lines:
        raise InputError(f"{failure}: the files held no terms. Give a GMT file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(path) as draft:
        draft.write_text("".join(lines), encoding="utf-8")
    return path


def _annotations(gaf: Path) -> defaultdict[str, set[str]]:
    """A GAF row has the database, an id, the symbol, the qualifier, the term and, 12th, a type."""
    genes = defaultdict(set)
    with gzip.open(gaf, "rt", encoding="utf-8") as lines:
        for row in (line.split("\t", 12) for line in lines if not line.startswith("!")):
            is_gene = row[0] not in NOT_GENE_DATABASES and not NOT_GENE_TYPE.search(
                "".join(row[11:12])
            )
            if len(row) > 5 and is_gene and "NOT" not in row[3].split("|"):
                genes[row[4]].add(row[2])
    return genes


def _gmt_lines(obo: str, genes: defaultdict[str, set[str]]) -> list[str]:
    names, children = {}, defaultdict(list)
    for stanza in obo.split("\n["):
        found = re.match(r"Term\]\nid: (\S+)\nname: (.+)", stanza)
        if found and "\nis_obsolete: true" not in stanza:
            names[found[1]] = found[2]
            # A gene is inherited along these two relations only, not along "regulates".
            for parent in re.findall(r"^(?:is_a:|relationship: part_of) (\S+)", stanza, re.M):
                children[parent].append(found[1])
    for term in TopologicalSorter(children).static_order():
        genes[term].update(*(genes[child] for child in children.get(term, ())))
    return [
        "\t".join([name, term, *sorted(genes[term])]) + "\n"
        for term, name in names.items()
        if len(genes[term]) in TERM_SIZES
    ]
