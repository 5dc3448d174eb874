"""The published figures are those of the results file."""

import importlib
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def script(monkeypatch):
    monkeypatch.delenv("PARCELLA_RESULTS", raising=False)
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module


def test_the_pages_are_what_the_results_give(script):
    for path, text in script("pages").pages().items():
        assert path.read_text("utf-8") == text, "run benchmarks/pages.py"


def test_a_run_replaces_its_own_rows_and_keeps_the_others(script, monkeypatch, tmp_path):
    results = script("results")
    monkeypatch.setattr(results, "FILE", tmp_path / "results.json")
    monkeypatch.setattr("sys.argv", ["/somewhere/speed.py", "--data", "/my data", "--seed", "1"])
    results.record("speed", pd.DataFrame({"program": ["a", "b"], "s": [1.0, 2.0]}), ["program"])
    results.record("speed", pd.DataFrame({"program": ["b"], "s": [3.0]}), ["program"])
    table = results.table("speed")
    assert table["s"].tolist() == [1, 3]
    assert set(table["command"]) == {"python benchmarks/speed.py --seed 1"}


def test_a_tissue_does_not_choose_its_own_variant(script):
    scores = pd.DataFrame({"a": [0.9, 0.1, 0.1], "b": [0.0, 0.2, 0.2]}, ["x", "y", "z"])
    table = script("held_out").left_out(scores)
    assert table["chosen"].tolist() == ["b", "a", "a"]
    assert table["ari"].tolist() == [0, 0.1, 0.1]
