"""How soon the explorer starts, opens, shows a new gene and answers a stroke."""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import enlarged
import numpy as np
import pandas as pd
import results
from browsing import chromium, opening, response, seconds
from playwright.sync_api import Page
from sections import DATA

COMMAND = [sys.executable, "-c", "import sys, parcella.cli; sys.exit(parcella.cli.main())"]
GENES = "JSON.parse(document.getElementById('data').textContent).genes.names.filter(Boolean)"


def stroke(page: Page, name: str, height: float) -> float:
    """From lifting the pen until the new domains are painted."""
    box = page.locator("#map").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + height * box["height"]
    page.fill("#stroke-name", name)
    page.mouse.move(x - 60, y)
    page.mouse.down()
    page.mouse.move(x, y, steps=5)
    done = "(name) => document.querySelector('#domains').innerText.includes(name)"
    waiting = seconds(lambda: (page.mouse.up(), page.wait_for_function(done, arg=name)))
    return waiting + response(page, "hover")


def measure(name: str, out: Path, page: Page, strokes: int) -> None:
    start, command = time.perf_counter(), [*COMMAND, "explore", out, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http\S+", server.stdout.readline())[0]
            row = {"Input": name, "Server starts, s": time.perf_counter() - start}
            row["Page opens, s"] = opening(page, address)
            genes = np.random.default_rng(0).choice(page.evaluate(GENES), 9, replace=False)
            first, *others = (response(page, "gene", str(gene)) for gene in genes)
            row |= {"First gene, s": first, "New gene, s": np.median(others)}
            page.wait_for_selector("#methods")
            page.select_option("#colour", label="Domain")
            page.check("[value=draw]")
            heights = np.linspace(0.3, 0.7, strokes)
            times = [stroke(page, f"Region {i}", height) for i, height in enumerate(heights)]
            row["Stroke, s"] = np.median(times)
        finally:
            page.goto("about:blank")
            server.terminate()
    results.record("explorer", pd.DataFrame([row]), ["Input"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--cells", type=int, default=1_000_000)
    parser.add_argument("--inputs", type=Path, help="the folder that scale.py keeps its inputs in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chromium() as page:
        cells = Path(options.inputs or scratch, f"cells_{options.cells}.h5ad")
        if not cells.exists():
            enlarged.write(enlarged.cells(options.data, options.cells), cells)
        for name, source, strokes in (
            ("Visium, embryo", options.data / "formats" / "visium_cytassist", 5),
            ("Visium, cortex", options.data / "dlpfc" / "151674.h5ad", 5),
            (f"{options.cells:,} cells", cells, 1),
        ):
            out = Path(scratch, name)
            subprocess.run([*COMMAND, "run", source, "--out", out, "--domains", "8"], check=True)
            measure(name, out, page, strokes)


if __name__ == "__main__":
    main()
