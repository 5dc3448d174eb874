import gzip
from pathlib import Path

import pooch

from parcella.biology.enrichment.gene_sets import load_gene_sets


def test_only_genes_count_also_where_an_older_file_is_cached(tmp_path, monkeypatch):
    def rows(term, database, kind, number):
        cells = [term, *[""] * 6, kind, "taxon:9606"]
        return ["\t".join([database, "0", f"{kind}{i}", "enables", *cells]) for i in range(number)]

    lines = rows("GO:1", "UniProtKB", "protein", 9) + rows("GO:1", "MGI", "lncRNA_gene", 1)
    lines += rows("GO:1", "RNAcentral", "miRNA", 500) + rows("GO:2", "UniProtKB", "protein", 9)
    lines += rows("GO:2", "ComplexPortal", "protein_complex", 5) + rows("GO:2", "X", "snoRNA", 5)
    obo = "\n[Term]\nid: GO:1\nname: kept\n\n[Term]\nid: GO:2\nname: too small\n"

    def download(url, path, _):
        content = obo if url.endswith(".obo") else "\n".join(lines)
        Path(path).write_bytes((gzip.compress if url.endswith(".gz") else bytes)(content.encode()))

    monkeypatch.setattr(pooch, "HTTPDownloader", lambda **_: download)
    monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path)
    (tmp_path / "gene_ontology_human.gmt").write_text("stale\t\tURS1\n")
    assert {term: len(genes) for term, genes in load_gene_sets("human").items()} == {"kept": 10}
