"""Gene sets from GMT files, folders of them, a mapping or the Gene Ontology."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from parcella.biology.enrichment.ontology import ANNOTATIONS, gene_ontology
from parcella.core.errors import InputError
from parcella.io.files import ends_in, open_text, reading
from parcella.io.section_files import entries_of
from parcella.io.tables.text import cells

type GeneSets = str | Path | Sequence[str | Path] | Mapping[str, Iterable[str]]


def load_gene_sets(source: GeneSets) -> dict[str, set[str]]:
    """Each term's genes, in upper case. Terms of the same name are joined."""
    terms: Iterable[tuple[str, Iterable[str]]]
    if isinstance(source, Mapping):
        terms = source.items()
    else:
        paths = (path for each in _listed(source) for path in _locate(each))
        terms = (term for path in paths for term in _read_gmt(path))
    sets: dict[str, set[str]] = {}
    for name, genes in terms:
        sets.setdefault(str(name), set()).update(map(str.upper, map(str.strip, genes)))
    return sets


def describe_gene_sets(source: GeneSets, n_sets: int) -> str:
    """A phrase for a paper's methods."""
    if isinstance(source, Mapping):
        return f"{n_sets:,} sets that were given"
    names = [
        Path(each).name if Path(each).exists() else f"Gene Ontology ({str(each).lower()})"
        for each in _listed(source)
    ]
    return f"the {n_sets:,} sets of {' and '.join(names)}"


def _listed(source: str | Path | Sequence[str | Path]) -> Sequence[str | Path]:
    return [source] if isinstance(source, str | Path) else source


def _locate(source: str | Path) -> list[Path]:
    path = Path(source)
    if path.is_file():
        return [path]
    if (
        files := [f for f in entries_of(path) if ends_in(f, ".gmt", ".gmt.txt")]
        if path.is_dir()
        else []
    ):
        return files
    if str(source).lower() in ANNOTATIONS:
        return [gene_ontology(str(source))]
    raise InputError(
        f"{str(source)!r} is neither a GMT file, a folder of them nor one of {list(ANNOTATIONS)}."
    )


def _read_gmt(path: Path) -> list[tuple[str, list[str]]]:
    with reading(path), open_text(path) as file:
        lines = list(file)
    separator = max(",;\t", key=lines[0].count) if lines and ends_in(path, ".csv") else "\t"
    # Excel quotes a cell that holds a comma. Elsewhere, a quote is only a stray character.
    rows = [
        line.replace('"', "").split("\t") if separator == "\t" else cells(line, separator)
        for line in (line.rstrip(separator + " \n") for line in lines)
    ]
    if not (
        terms := [(row[0].strip(), list(filter(None, row[2:]))) for row in rows if len(row) > 2]
    ):
        raise InputError(
            f"{path} is not a GMT file: no line has a name, a description and genes between tabs."
        )
    return terms
