import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing

import numpy as np
import pytest
import tifffile

import parcella
from parcella.cli import main
from parcella.cli.rerun import Rerun
from parcella.explorer.presenter import Presenter
from parcella.explorer.server import application
from parcella.explorer.workbench import Workbench


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    """Four layers, on an image whose finest stripes, red and blue, show only at full resolution."""
    folder = tmp_path_factory.mktemp("explored")
    adata = parcella.datasets.simulate(n_spots=500, n_genes=60, n_domains=4, effect=1.5)
    adata.obsm["spatial"] -= adata.obsm["spatial"].min(axis=0) - 100
    adata.write_h5ad(folder / "section.h5ad")
    width, height = np.ceil(adata.obsm["spatial"].max(axis=0) + 100).astype(int) * 2
    image = np.zeros((height, width, 3), np.uint8)
    image[:, :, 0] = 255 * (np.arange(width) // 4 % 2)
    image[:, :, 2] = 255 - image[:, :, 0]
    image[: height // 4, : width // 2] = 0, 255, 0
    tifffile.imwrite(folder / "slide.tif", image, tile=(512, 512), compression="zstd")
    (folder / "sets.gmt").write_text("\t".join(["Early", "", *adata.var_names[:12]]))
    given = [folder / "section.h5ad", "--out", folder / "out", "--domains", "4,2", "--seed", "3"]
    given += ["--image", folder / "slide.tif", "--image-scale", "2", "--boundary", "1"]
    assert main(["run", *map(str, [*given, "--gene-sets", folder / "sets.gmt"])]) == 0
    return folder / "out"


@pytest.fixture
def out(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "my results")


class Tab:
    """Talks to the application as the page does, without a socket."""

    def __init__(self, bench, presenter):
        self.bench, self.layout = bench, presenter.layout
        self.client = application(bench, presenter, "secret").test_client()
        self.revision = bench.state.revision

    @property
    def labels(self):
        return self.bench.state.adata.obs["domain"]

    def get(self, path, **query):
        return self.client.get(path, query_string=query | {"token": "secret"})

    def post(self, path, **asked):
        return self.client.post(f"{path}?token=secret", json={"revision": self.revision} | asked)

    def do(self, action, **asked):
        answer = self.post("/save" if action == "save" else "/edit", action=action, **asked)
        assert answer.status_code == 200, answer.text
        self.revision = answer.json["work"]["revision"]
        return answer.json

    def around(self, rows):
        """A dot of the brush on each of these spots."""
        points, shapes = self.bench.state.stored.unmoved_coordinates, []
        for row in rows:
            plane = self.layout.planes[section := int(self.layout.sections[row])]
            steps = plane.steps(points[[row]]).tolist()
            shapes.append({"section": section, "slab": 0, "points": steps, "reach": 5})
        return shapes


@pytest.fixture
def explore():
    with ExitStack() as stack:

        def start(folder):
            bench = Workbench(file := folder / "result.h5ad", Rerun(file))
            return Tab(bench, stack.enter_context(closing(Presenter(bench.state))))

        yield start


@pytest.fixture
def server(out):
    """The command itself, which is to end quietly when it is stopped."""
    command = [sys.executable, "-c", "from parcella.cli import main; raise SystemExit(main())"]
    command += ["explore", out, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield process
        process.terminate()
    assert process.returncode == 0


@pytest.fixture
def address(server):
    return re.search(r"http\S+", server.stdout.readline())[0]
