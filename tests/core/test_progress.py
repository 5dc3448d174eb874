import pytest
from matplotlib import pyplot
from rich.progress import Progress

import parcella


@pytest.mark.parametrize(
    ("call", "description"),
    [
        (lambda adata: parcella.datasets.simulate(n_spots=50), "Simulating tissue"),
        (lambda adata: parcella.evaluate(adata), "Scoring the domains"),
        (lambda adata: parcella.enrich(adata, {"all": adata.var_names}), "Testing gene sets"),
        (lambda adata: parcella.biology.split(adata, "Layer 1"), "Splitting a domain"),
        (lambda adata: parcella.io.export(adata, "out"), "Writing the exports"),
        (lambda adata: parcella.io.write_qupath(adata, "a.geojson"), "Tracing outlines"),
        (lambda adata: parcella.pl.domains(adata), "Drawing maps"),
        (lambda adata: parcella.pl.quality(adata), "Drawing maps"),
        (lambda adata: parcella.pl.umap(adata, n_spots=50), "Laying out the UMAP"),
        (lambda adata: parcella.write_report(adata, "a.html"), "Writing the report"),
    ],
)
def test_a_call_that_can_be_long_shows_a_bar(layered, monkeypatch, tmp_path, call, description):
    layered.obs["domain"] = layered.obs["annotation"]
    layered.obsm["X_domain"] = layered.obsm["proportions"].to_numpy()
    shown = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Progress, "stop", lambda display: shown.extend(display.tasks))
    with parcella.show_progress():
        call(layered)
    pyplot.close("all")
    assert [task.finished for task in shown if task.description == description] == [True]
