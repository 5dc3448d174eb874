import http.client
import io
import subprocess
import sys
from urllib.parse import urlsplit

import anndata
import numpy as np
import pandas as pd
import psutil
import pytest
import scanpy
from bs4 import BeautifulSoup
from PIL import Image

from parcella.cli import main
from parcella.core import matrix
from parcella.explorer import saved_result


def status(address, path=None, method="GET", **headers):
    url = urlsplit(address)
    connection = http.client.HTTPConnection(url.hostname, url.port)
    connection.request(method, path or f"/?{url.query}", headers=headers)
    try:
        return connection.getresponse().status
    finally:
        connection.close()


def test_the_command_listens_on_loopback_and_checks_token_host_and_origin(server, address):
    token, port = urlsplit(address).query, urlsplit(address).port
    sockets = psutil.Process(server.pid).net_connections()
    assert [tuple(each.laddr) for each in sockets] == [("127.0.0.1", port)]
    assert status(address) == 200
    tunnel = {"Host": "localhost:9999", "Origin": "http://localhost:9999"}
    assert status(address, **tunnel) == 200
    for path in "/", "/?token=wrong", "/?token=%C3%A9", "/result", "/gene/0", "/nothing":
        assert status(address, path) == 403
    for host in "site.example", f"localhost.site.example:{port}":
        assert status(address, Host=host) == 403
    for origin in "http://site.example", "http://127.0.0.1:1", "null":
        assert status(address, f"/save?{token}", "POST", Origin=origin) == 403
    for path in (
        "/result.h5ad",
        "/../options.json",
        "/static/x",
        "/gene/60",
        "/tile/1/0/0/0",
    ):
        assert status(address, f"{path}?{token}") == 404


def test_a_folder_without_a_result_is_named(tmp_path, capsys):
    assert main(["explore", str(tmp_path)]) == 1
    assert "result.h5ad: no such file" in capsys.readouterr().err


def test_any_gene_comes_from_counts_that_stay_on_disk(explore, out, unpacked, monkeypatch):
    monkeypatch.setattr(saved_result, "LOADED_GB", 1e-9)
    monkeypatch.setattr(matrix, "BLOCK_SPOTS", 64)
    tab, adata = explore(out), anndata.read_h5ad(out / "result.h5ad")
    assert tab.bench.state.stored.counts().on_disk
    scanpy.pp.normalize_total(adata)
    tab.do("rename", domain="1", value="A")
    tab.do("save")
    factors = unpacked(tab.get("/factors").json)
    for gene in 0, 31, 59:
        bundle, counts = tab.get(f"/gene/{gene}").json, np.zeros(adata.n_obs)
        counts[np.cumsum(unpacked(bundle["steps"]))] = unpacked(bundle["counts"])
        assert counts * factors == pytest.approx(adata.X[:, gene].toarray().ravel(), rel=0.001)


def test_any_column_of_obs_is_a_layer(explore, out, unpacked):
    adata = anndata.read_h5ad(out / "result.h5ad")
    adata.obs["a&b"] = pd.array([None, *range(499)], "Int64")
    adata.obs["flag"], adata.obs["id"] = np.arange(500) < 9, adata.obs_names
    adata.write_h5ad(out / "result.h5ad")
    tab = explore(out)
    offered = tab.get("/result").json["work"]["layers"]
    layers = {each["name"]: tab.get("/layer", **each).json for each in offered}
    assert layers.keys() == set(adata.obs) - {"domain"}
    assert (unpacked(layers["a&b"])[1:] + layers["a&b"]["offset"]).tolist() == list(range(499))
    for name in "flag", "annotation":
        names = np.array(layers[name]["names"])
        assert list(names[unpacked(layers[name]) - 1]) == list(adata.obs[name].astype(str))
    assert layers["id"]["rest"] == "One of 300 rarer values"


def test_a_tile_is_the_image_under_its_steps_at_full_resolution(explore, out):
    tab = explore(out)
    whole, fine = (
        np.asarray(Image.open(io.BytesIO(tab.get(f"/tile/0/{place}").data)))
        for place in ("0/0/0", "6/40/30")
    )
    (plane,), points = tab.layout.planes, tab.bench.state.adata.obsm["spatial"]
    x, y = (plane.steps(points) / 128).astype(int).T
    margins = points - (points.max(axis=0) + 100) / [2, 4]
    clear = (np.abs(margins) > 15).all(axis=1)
    assert np.array_equal((whole[y, x, 1] > 128)[clear], (margins < 0).all(axis=1)[clear])
    columns = 2 * plane.coordinates((40 * 1024 + 2 * np.arange(512.0) + 1)[:, None])[:, 0]
    assert ((fine[100, :, 0] > 128) == (columns // 4 % 2)).mean() > 0.95


def test_a_lasso_gets_scanpys_markers_of_the_spots_inside(explore, out):
    tab, adata = explore(out), anndata.read_h5ad(out / "result.h5ad")
    outline = [[0, 0], [70000, 0], [70000, 20000], [0, 20000]]
    inside = tab.layout.planes[0].steps(adata.obsm["spatial"])[:, 1] < 20000
    answer = tab.post("/region", shapes=[{"section": 0, "slab": 0, "points": outline}])
    page = BeautifulSoup(answer.json["html"], "html.parser")
    adata.obs["side"] = pd.Categorical(np.where(inside, "in", "out"))
    scanpy.pp.normalize_total(adata)
    scanpy.pp.log1p(adata)
    scanpy.tl.rank_genes_groups(adata, "side", method="wilcoxon", tie_correct=True)
    assert page.b.text.split()[0] == str(inside.sum())
    best = list(adata.uns["rank_genes_groups"]["names"]["in"][:3])
    assert [gene.text for gene in page.select(".gene")[:3]] == best


def test_a_port_that_is_taken_is_named(out, address):
    port = str(urlsplit(address).port)
    command = [sys.executable, "-c", "from parcella.cli import main; main()", "explore", out]
    said = subprocess.run([*command, "--port", port], capture_output=True, text=True, timeout=60)
    assert said.stderr == f"Error: Port {port}: Address already in use. Choose another --port.\n"
