import gzip
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pooch
import pytest
from scipy import stats

import parcella
from parcella.biology import top_markers
from parcella.biology.enrichment import ontology
from parcella.biology.enrichment.gene_sets import load_gene_sets

OBO = """format-version: 1.2

[Term]
id: GO:1
name: whole

[Term]
id: GO:2
name: kind
is_a: GO:1 ! whole

[Term]
id: GO:3
name: part of the kind
relationship: part_of GO:2 ! kind

[Term]
id: GO:4
name: regulator
relationship: regulates GO:1 ! whole

[Term]
id: GO:5
name: obsolete thing
is_obsolete: true

[Typedef]
id: part_of
name: part of
"""


def genes(first, last):
    return {f"GENE{i}" for i in range(first, last)}


@pytest.fixture
def consortium(tmp_path, monkeypatch):
    """A local stand-in for the consortium's server: its annotation file, and the requests."""
    site = tmp_path / "site"
    gaf = site / "annotations" / "gaf" / "MOUSE-mod.gaf.gz"
    gaf.parent.mkdir(parents=True)
    (site / "ontology").mkdir()
    (site / "ontology" / "go-basic.obo").write_text(OBO)
    rows = [
        f"MGI\tMGI:0\t{gene.title()}\t{qualifier}\t{term}\tPMID:1\tIDA\n"
        for term, qualifier, members in [
            ("GO:3", "involved_in", genes(1, 11)),
            ("GO:2", "involved_in", genes(11, 15)),
            ("GO:2", "NOT|involved_in", genes(15, 20)),
            ("GO:4", "involved_in", genes(20, 25)),
            ("GO:5", "involved_in", genes(30, 50)),
        ]
        for gene in members
    ]
    gaf.write_bytes(gzip.compress("".join(["!gaf-version: 2.2\n", *rows]).encode()))
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr(ontology, "SOURCE", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / name)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield gaf, requests
        server.shutdown()


def test_the_ontology_is_propagated_and_downloaded_once(consortium):
    expected = {"whole": genes(1, 15), "kind": genes(1, 15), "part of the kind": genes(1, 11)}
    assert load_gene_sets("mouse") == load_gene_sets("Mouse") == expected
    assert len(consortium[1]) == 2


@pytest.mark.parametrize("damage", [lambda data: data[:-40], lambda _: b"<html>", lambda _: b""])
def test_a_failed_download_is_reported_and_not_cached(consortium, damage):
    gaf, _ = consortium
    whole = gaf.read_bytes()
    gaf.write_bytes(damage(whole))
    for organism in "mouse", "zebrafish":  # damaged, and absent
        with pytest.raises(parcella.InputError, match="could not be downloaded"):
            load_gene_sets(organism)
    gaf.write_bytes(whole)
    assert "kind" in load_gene_sets("mouse")


def test_p_values_are_fishers_with_the_detected_genes_as_background(tissue):
    tissue.X = tissue.X.multiply(tissue.var_names != "Gene80").tocsr()
    top = set(top_markers(parcella.markers(tissue, "Layer 2"), 100)["gene"])
    own = {*sorted(top)[:3], "Gene1", "Gene2"}
    sets = {"own": {*own, "Gene80", "Unmeasured"}, "other": sorted(set(tissue.var_names) - top)[:9]}
    row = parcella.enrich(tissue, sets).query("domain == 'Layer 2'").iloc[0]
    table = [[len(own & top), len(top - own)], [len(own - top), 79 - len(own | top)]]
    assert row["pval"] == pytest.approx(stats.fisher_exact(table, alternative="greater").pvalue)
    assert row["padj"] == pytest.approx(2 * row["pval"])
    assert set(row["genes"].split(", ")) == own & top


def test_a_gmt_file_saved_by_a_spreadsheet_gives_the_same_table(tissue, tmp_path):
    sets = {"a, b": list(tissue.var_names[:40]), "c": list(tissue.var_names[40:])}
    lines = [f'"{name}"\t\t' + "\t".join(sets[name]).lower() + "\t\t" for name in sets]
    path = tmp_path / "sets.gmt"
    path.write_text("\r\n".join(["My sets\t\t\t", "", *lines]), encoding="utf-8-sig")
    pd.testing.assert_frame_equal(parcella.enrich(tissue, path), parcella.enrich(tissue, sets))


def test_unusable_gene_sets_name_the_cause(tissue, tmp_path):
    (tmp_path / "commas.gmt").write_text("a,b,Gene1,Gene2")
    for sets, message in [
        (tmp_path / "commas.gmt", "between tabs"),
        (tmp_path / "absent.gmt", "neither a GMT file"),
        ({"a": ["ENSG1", "ENSG2"]}, "ENSG1.*GENE"),
    ]:
        with pytest.raises(parcella.InputError, match=message):
            parcella.enrich(tissue, sets)


def test_domains_without_markers_give_an_empty_table(tissue):
    tissue.obs["domain"] = ["a", "b"] * 300
    table = parcella.enrich(tissue, {"all": tissue.var_names})
    assert table.empty
    assert "padj" in table


def test_white_matter_shows_myelin(cortex, shared_data):
    markers = parcella.markers(cortex, "WM")
    assert {"MBP", "PLP1"} <= set(markers["gene"][:5])
    terms = parcella.enrich(cortex, shared_data / "genesets/go_bp_human.gmt.gz", markers=markers)
    assert "myelination" in set(terms["term"][:10])
