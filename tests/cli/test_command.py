import json
import signal
import subprocess
import sys
import threading
import warnings
from dataclasses import replace
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import parcella
from parcella.cli import main
from parcella.cli.outputs import publish
from parcella.cli.plan import Plan
from parcella.datasets import Section, simulate_cohort


def run(*arguments):
    return main(["run", *map(str, arguments)])


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture(scope="module")
def section(tmp_path_factory):
    adata = parcella.datasets.simulate("layers", n_spots=400, n_genes=60, n_domains=3)
    adata.obs["keep"] = (np.arange(adata.n_obs) >= 10).astype(int)
    path = tmp_path_factory.mktemp("input") / "brain.h5ad"
    adata.write_h5ad(path)
    return path


def test_help_and_version_import_nothing_heavy():
    script = (
        "import sys; from parcella.cli import main\n"
        "assert [main(a) for a in ([], ['run', '--help'], ['--version'])] == [0, 0, 0]\n"
        "print({'numpy', 'pandas', 'anndata', 'torch', 'matplotlib'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "--gene-sets" in output
    assert output.splitlines()[-2].startswith("parcella 0.")
    assert output.splitlines()[-1] == "set()"


def test_a_run_gives_what_python_gives(section, tmp_path, capsys):
    assert run(section, "--out", tmp_path, "--domains", "3,4", "--truth", "Annotation") == 0
    adata = parcella.read(section)
    parcella.find_domains(adata, [3, 4])
    table = pd.read_csv(tmp_path / "domains.csv", dtype={"spot": str, "domain": str})
    assert list(table) == ["spot", "section", "x", "y", "domain", "confidence"]
    assert list(table["spot"]) == list(adata.obs_names)
    assert list(table["domain"]) == list(adata.obs["domain"])
    assert list(anndata.read_h5ad(tmp_path / "result.h5ad").obs["domain"]) == list(table["domain"])
    np.testing.assert_allclose(table[["x", "y"]], adata.obsm["spatial"])
    ari = adjusted_rand_score(adata.obs["annotation"], table["domain"])
    assert pd.read_csv(tmp_path / "scores.csv")["ari"].item() == pytest.approx(ari)
    printed = capsys.readouterr()
    assert f"{ari:.3f}" in printed.out
    assert "Enrichment: left out" in printed.err
    assert "Enrichment: left out" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "domains.png").read_bytes().startswith(b"\x89PNG")
    assert b"/FontFile2" in (tmp_path / "domains.pdf").read_bytes()  # its text is editable


def test_options_reach_find_domains(section, tmp_path, monkeypatch):
    given = {}

    def record(adata, **keywords):
        given.update(keywords)
        raise parcella.InputError("Enough.")

    monkeypatch.setattr(parcella, "find_domains", record)
    options = "--method HAST --paper --encoder mine --tune-encoder --seed 4 --clusterer leiden"
    options += " --transform residuals"
    options += (
        " --no-refine --stitch --view a --view b --device cpu --layer raw --library-key slide"
    )
    assert run(section, "--out", tmp_path, *options.split()) == 1
    image = replace(parcella.HAST.paper().image, encoder="mine", tune=True)
    features = replace(parcella.HAST.paper().features, transform="residuals")
    assert given == {
        "method": parcella.HAST.paper(image=image, features=features),
        **{"random_state": 4, "clusterer": "leiden", "refine": False, "stitch": True},
        **{"views": ["a", "b"], "device": "cpu", "layer": "raw", "library_key": "slide"},
        "image": True,
    }


def test_known_labels_named_domain_are_not_scored_against_themselves(section, tmp_path):
    adata = parcella.read(section)
    adata.obs["domain"] = np.random.default_rng(0).choice(["a", "b"], adata.n_obs)
    adata.write_h5ad(tmp_path / "a.h5ad")
    assert run(tmp_path / "a.h5ad", "--out", tmp_path, "--domains", 2, "--truth", "domain") == 0
    assert pd.read_csv(tmp_path / "scores.csv")["ari"].item() < 0.1


def test_the_demo_writes_every_table_of_one_section(tmp_path):
    assert main(["demo", "--out", str(tmp_path), "--spots", "600", "--domains", "6"]) == 0
    for table in "markers", "spatial_genes", "terms", "summary", "quality", "composition":
        assert len(pd.read_csv(tmp_path / f"{table}.csv")) >= 6


def test_masks_and_curation(section, tmp_path):
    x = parcella.read(section).obsm["spatial"][:, 0]
    edge = float(np.quantile(x, 0.9)) + 0.01
    ring = [[edge, -1e6], [1e6, -1e6], [1e6, 1e6], [edge, 1e6], [edge, -1e6]]
    fold = {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}}
    (tmp_path / "fold.geojson").write_text(json.dumps(fold))
    (tmp_path / "edits.csv").write_text("Action;Domain;Value\nmerge;3;2\nrename;1;=Cortex\n")
    options = ["--mask", "keep", "--exclude", f"brain={tmp_path / 'fold.geojson'}", "--domains", 3]
    options += ["--curation", tmp_path / "edits.csv", "--boundary", "=Cortex"]
    assert run(section, "--out", tmp_path, *options) == 0
    domains = pd.read_csv(tmp_path / "domains.csv")["domain"]
    np.testing.assert_array_equal(domains.isna(), (np.arange(len(x)) < 10) | (x > edge))
    assert set(domains.dropna()) == set(pd.read_csv(tmp_path / "markers.csv")["domain"])
    assert set(domains.dropna()) == {"'=Cortex", "2"}
    assert "gene" in pd.read_csv(tmp_path / "boundary_genes.csv")


@pytest.mark.parametrize("loaded_gb", [0.0, 1.0])
def test_only_one_thread_swaps_the_warning_filters(section, tmp_path, monkeypatch, loaded_gb):
    """They are the whole process's, so a second thread would undo what the first has silenced."""
    enter, threads = warnings.catch_warnings.__enter__, set()

    def noted(self):
        threads.add(threading.current_thread())
        return enter(self)

    monkeypatch.setattr(warnings.catch_warnings, "__enter__", noted)
    monkeypatch.setattr("parcella.cli.run.LOADED_GB", loaded_gb)
    monkeypatch.setattr("parcella.core.matrix.BLOCK_SPOTS", 64)
    assert run(section, "--out", tmp_path, "--domains", 3) == 0
    assert threads == {threading.main_thread()}


def test_a_sample_sheet_drives_the_comparison(tmp_path):
    sections = [
        parcella.datasets.Section(n_spots=200, donor=f"d{i}", treated=i > 1) for i in range(4)
    ]
    cohort = parcella.datasets.simulate_cohort(sections, n_genes=40, n_domains=2)
    sheet = ["Path,Name,Group"]
    for i, name in enumerate(cohort.obs["section"].unique()):
        cohort[cohort.obs["section"] == name].copy().write_h5ad(tmp_path / f"{i}.h5ad")
        sheet.append(f"{i}.h5ad,s{i},{'drug' if i > 1 else 'vehicle'}")
    (tmp_path / "sheet.csv").write_text("\n".join(sheet))
    design = ["--condition", "group", "--replicate", "section", "--reference", "vehicle"]
    assert run(tmp_path / "sheet.csv", "--out", tmp_path, "--domains", 2, *design) == 0
    comparison = pd.read_csv(tmp_path / "comparison.csv")
    assert set(comparison["condition"] + "/" + comparison["reference"]) == {"drug/vehicle"}
    shares = pd.read_csv(tmp_path / "shares.csv", index_col="section")
    spots = pd.read_csv(tmp_path / "domains.csv")
    np.testing.assert_allclose(shares, pd.crosstab(spots.section, spots.domain, normalize="index"))


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        (["--domains", "999"], 1, "brain.h5ad"),
        (["--domains", "seven"], 2, "not like 7"),
        (["--method", "best"], 1, "hast"),
        (["--paper"], 1, "no paper"),
        (["--truth", "missing"], 1, "no column 'missing'"),
        (["--mask", "annotation"], 1, "true (keep) or false"),
        (["--gene-sets", "missing.gmt"], 1, "missing.gmt: no such file"),
        (["--condition", "annotation"], 2, "go together"),
        (["--image", "missing.tif"], 1, "missing.tif"),
        (["--bin", "fine"], 1, "bin size"),
    ],
)
def test_errors_are_one_line_and_leave_nothing(section, tmp_path, capsys, options, status, cause):
    assert run(section, "--out", tmp_path / "out", *options) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_an_unwritable_folder_is_refused_before_reading(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert run("missing.h5ad", "--out", tmp_path / "file/out") == 1
    assert "file/out: cannot write there" in capsys.readouterr().err


def test_a_terminated_run_leaves_the_earlier_result(section, tmp_path, monkeypatch):
    assert run(section, "--out", tmp_path, "--domains", 2) == 0
    before = contents(tmp_path)
    monkeypatch.setattr(
        parcella, "write_report", lambda *_, **__: signal.raise_signal(signal.SIGTERM)
    )
    assert run(section, "--out", tmp_path, "--domains", 3) == 130
    assert contents(tmp_path) == before


@pytest.mark.parametrize("folder", ["visium_v1_raw", "slideseq", "stereoseq", "xenium"])
def test_real_folders_run_to_domains(shared_data, tmp_path, folder):
    assert run(shared_data / "formats" / folder, "--out", tmp_path, "--domains", 2) == 0
    table = pd.read_csv(tmp_path / "domains.csv", dtype=str)
    assert list(table["spot"]) == list(parcella.read(shared_data / "formats" / folder).obs_names)
    assert set(table["domain"]) == {"1", "2"}
    assert bool(list(tmp_path.glob("loupe_*.csv"))) == folder.startswith("visium")


def test_a_sheets_patients_and_batches_reach_the_tables(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sections = [Section(300), Section(300, missing=["Layer 1"]), Section(300, missing=["Layer 1"])]
    study = simulate_cohort(
        sections, n_genes=100, n_domains=3, effect=2, batch_effect=0, donor_effect=0
    )
    for name, rows in study.obs.groupby("section", observed=True).indices.items():
        study[rows].copy().write_h5ad(f"{name}.h5ad")
    Path("sheet.csv").write_text("path,patient,Batch\nS1.h5ad,P,x\nS2.h5ad,Q,x\nS3.h5ad,Q,y\n")
    assert main(["run", "sheet.csv", "--domains", "3", "--out", "a"]) == 0
    said = capsys.readouterr().err
    assert "'Batch' gives 2 batches" in said
    assert said.count("is private to section S1.") == 1
    spots = pd.read_csv("a/domains.csv", dtype=str)
    shares = pd.read_csv("a/group_shares.csv").query("by == 'patient'").set_index("group")
    expected = pd.crosstab(spots["patient"], spots["domain"], normalize="index")
    np.testing.assert_allclose(shares[["1", "2", "3"]], expected, atol=1e-5)
    private = pd.read_csv("a/prevalence.csv").query("by == 'patient' and status == 'private'")
    assert list(private["present_in"]) == ["P"]
    assert main(["run", "sheet.csv", "--domains", "3", "--no-integrate", "--out", "b"]) == 0
    assert "batches" not in parcella.read("b/result.h5ad").uns["domain"]


def test_an_edited_result_is_published_with_the_options_of_its_run(section, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    genes = parcella.read(section).var_names
    Path("sets.gmt").write_text("\t".join(["Some", "", *genes[:20]]))
    options = "--domains", 3, "--truth", "Annotation", "--gene-sets", "sets.gmt"
    assert run(section, "--out", "out", *options) == 0
    before, out = set(contents(Path("out"))), tmp_path / "out"
    monkeypatch.chdir(section.parent)
    adata = parcella.read(out / "result.h5ad")
    parcella.biology.rename(adata, {"1": "Cortex"})
    plan, edits = Plan.load(out), "action,domain,value\nrename,1,Cortex\n"
    publish(adata, out, plan, lambda folder: (folder / "explorer_edits.csv").write_text(edits))
    assert set(contents(out)) == before | {"explorer_edits.csv"}
    notes = json.loads((out / "table_notes.json").read_text())
    assert notes["terms"]["gene_sets"].endswith("of sets.gmt")
    assert "Cortex" in set(pd.read_csv(out / "markers.csv")["domain"])
    published = (out / "domains.csv").read_text()
    assert run(section, "--out", out, "--domains", 3, "--curation", out / "explorer_edits.csv") == 0
    assert (out / "domains.csv").read_text() == published
    assert (out / "explorer_edits.csv").read_text() == edits
    publish(adata, out, plan, lambda folder: (folder / "explorer_edits.csv").write_text("new"))
    assert (out / "explorer_edits.csv").read_text() == "new"


def test_the_saved_options_hold_in_any_folder(section, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("out.csv").write_text(f"spot\n{parcella.read(section).obs_names[0]}\n")
    Path("annotation").touch()
    assert run(section, "--out", "a", "--exclude", "out.csv", "--guide", "annotation") == 0
    plan = Plan.load(Path("a"))
    assert plan.reading.exclude == [str(tmp_path.resolve() / "out.csv")]
    assert plan.finding.guide == ["annotation"]


def test_aligning_says_once_what_it_inferred(section, tmp_path, capsys):
    adata = parcella.read(section)
    adata.X = adata.X.astype(np.float32).log1p()
    paths = [tmp_path / "a.h5ad", tmp_path / "b.h5ad"]
    for path in paths:
        adata.write_h5ad(path)
    assert run(*paths, "--out", tmp_path / "out", "--domains", 3, "--align", "--z", 10) == 0
    assert capsys.readouterr().err.count("The values are logarithms") == 1
    assert (tmp_path / "out/stack.png").exists()
