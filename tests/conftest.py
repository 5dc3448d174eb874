import base64
import gc
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from parcella.datasets import simulate

QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


@pytest.fixture(autouse=True)
def thawed():
    """A command freezes all objects until its process ends, which here outlives it."""
    yield
    gc.unfreeze()


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder


@pytest.fixture
def layered():
    """A small section of four clear layers."""
    return simulate(n_spots=500, n_genes=120, n_domains=4, effect=1.5)


@pytest.fixture(scope="session")
def ari():
    """The ARI between an AnnData's domains and its annotation."""
    return lambda adata: adjusted_rand_score(adata.obs["annotation"], adata.obs["domain"])


@pytest.fixture(scope="session")
def unpacked():
    """Read an array of the page's data, as its scripts do."""

    def unpack(item):
        kind = np.dtype(item["type"])
        planes = np.frombuffer(zlib.decompress(base64.b64decode(item["packed"])), np.uint8)
        return planes.reshape(kind.itemsize, -1).T.copy().view(kind).ravel()

    return unpack


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no Chromium on PATH")
    flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def visit(browser):
    """Open a report's file or an explorer's address.

    An error, a console message or a request to anywhere else fails the test.
    """
    pages, complaints = [], []

    def open_page(place, phone=False):
        url = place.as_uri() if isinstance(place, Path) else place
        allowed = url.partition("?")[0], "data:", "blob:"
        size = {"width": 390, "height": 800} if phone else {"width": 1280, "height": 720}
        pages.append(page := browser.new_page(viewport=size, has_touch=phone))
        page.on("request", lambda r: r.url.startswith(allowed) or complaints.append(r.url))
        # The server's refusals are for the page to show.
        page.on("console", lambda m: "status of 40" in m.text or complaints.append(m.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.goto(url)
        page.wait_for_selector("body.ready")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert complaints == []
