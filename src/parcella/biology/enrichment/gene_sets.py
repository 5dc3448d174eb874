"""Gene sets from GMT files, a mapping or the Gene Ontology."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from parcella.biology.enrichment.ontology import ANNOTATIONS, gene_ontology
from parcella.core.errors import InputError
from parcella.io.files import open_text, reading

GeneSets: TypeAlias = str | Path | Sequence[str | Path] | Mapping[str, Iterable[str]]


def load_gene_sets(source: GeneSets) -> dict[str, set[str]]:
    """Each term's genes, in upper case. Terms of the same name are joined."""
    terms: Iterable[tuple[str, Iterable[str]]]
    if isinstance(source, Mapping):
        terms = source.items()
    else:
        sources = [source] if isinstance(source, str | Path) else source
        terms = (term for each in sources for term in _read_gmt(_locate(each)))
    sets: dict[str, set[str]] = {}
    for name, genes in terms:
        sets.setdefault(str(name), set()).update(map(str.upper, map(str.strip, genes)))
    return sets


def _locate(source: str | Path) -> Path:
    if Path(source).is_file():
        return Path(source)
    if str(source).lower() in ANNOTATIONS:
        return gene_ontology(str(source))
    raise InputError(f"{str(source)!r} is neither a GMT file nor one of {list(ANNOTATIONS)}.")


def _read_gmt(path: Path) -> list[tuple[str, list[str]]]:
    with reading(path), open_text(path) as lines:
        rows = [line.replace('"', "").rstrip().split("\t") for line in lines]
    if not (terms := [(row[0].strip(), row[2:]) for row in rows if len(row) > 2]):
        raise InputError(
            f"{path} is not a GMT file: no line has a name, a description and genes between tabs."
        )
    return terms
