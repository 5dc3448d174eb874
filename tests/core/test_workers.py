"""A real scheduler and two worker processes on loopback, started as the manual says."""

import json
import pickle
import socket
import subprocess
import sys
from contextlib import ExitStack

import pandas as pd
import pytest
from distributed import Client, get_task_stream

import parcella
from parcella import InputError
from parcella.biology.genes import gene_pass
from parcella.cli import main
from parcella.core import matrix, shards, workers
from parcella.core.workers import Cluster
from parcella.datasets import Section, simulate_cohort
from parcella.features import survey, values


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    """The client, and each worker's process by its name."""
    folder = tmp_path_factory.mktemp("dask")
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    common += ["--scheduler-file", folder / "scheduler.json"]
    with ExitStack() as cleanup:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *common]
            process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        alone = "--no-nanny", "--nthreads", "1"
        workers = {name: start("worker", "--name", name, *alone) for name in ("one", "two")}
        client = Client(scheduler_file=str(folder / "scheduler.json"), set_as_default=False)
        cleanup.enter_context(client).wait_for_workers(2, timeout=60)
        yield client, workers, json.loads((folder / "scheduler.json").read_text())["address"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sections")
    adata = simulate_cohort([Section(400 + 50 * i) for i in range(4)], n_genes=600, effect=0.5)
    for name, rows in adata.obs.groupby("section", observed=True).indices.items():
        adata[rows].copy().write_h5ad(folder / f"{name}.h5ad")
    return sorted(folder.iterdir())


@pytest.fixture(autouse=True)
def everything_on_the_workers(monkeypatch):
    monkeypatch.setattr(shards, "LOCAL_SPOTS", 0)


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.obs, other.obs, check_exact=True)
    assert (one.obsm["X_domain"] == other.obsm["X_domain"]).all()


@pytest.mark.parametrize(
    "options",
    [
        {"n_domains": None},
        {"integrate": False, "clusterer": "leiden", "views": "proportions"},
        {"use_rep": "proportions", "stitch": True},
        {"method": parcella.HAST(epochs=5, refinement="vote")},
        {"method": parcella.GCAST(epochs=5, dec_epochs=2)},
    ],
)
def test_workers_give_the_result_of_a_local_run(machines, files, options):
    local, remote = parcella.read(files), parcella.read(files)
    parcella.find_domains(local, **{"n_domains": 6} | options)
    parcella.find_domains(remote, client=machines[0], **{"n_domains": 6} | options)
    assert_same(local, remote)


def test_few_spots_are_clustered_here(machines, files, monkeypatch):
    submit, tasks, results = Client.submit, [], []
    monkeypatch.setattr(Client, "submit", lambda *a, **k: tasks.append(1) or submit(*a, **k))
    for spare in 0, 1:
        adata, before = parcella.read(files), len(tasks)
        monkeypatch.setattr(shards, "LOCAL_SPOTS", adata.n_obs - spare)
        parcella.find_domains(adata, 6, views="proportions", client=machines[0])
        results.append((adata, len(tasks) - before))
    assert_same(results[0][0], results[1][0])
    assert results[0][1] < results[1][1] / 2


def test_workers_align_and_join_sections_as_a_local_run_does(machines, files):
    local, remote = parcella.read(files), parcella.read(files)
    for study, client in (local, None), (remote, machines[0]):
        parcella.align(study, min_agreement=0, client=client)
        parcella.find_domains(study, 6, spatial_key="spatial_3d", client=client)
    assert_same(local, remote)


def test_counts_in_files_are_read_by_the_workers_and_never_sent(machines, files, monkeypatch):
    monkeypatch.setattr(survey, "AXIS_SPOTS", 1000)
    local, remote = parcella.read(files), parcella.read(files, stream=True)
    submit, sent = Client.submit, []

    def weighed(client, *arguments, **options):
        sent.append(len(pickle.dumps([a for a in arguments if not callable(a)])))
        return submit(client, *arguments, **options)

    monkeypatch.setattr(Client, "submit", weighed)
    parcella.find_domains(remote, 6, client=machines[0])
    parcella.find_domains(local, 6)
    assert_same(local, remote)
    assert sum(sent) < local.X.data.nbytes


def test_the_commands_take_a_scheduler(machines, files, tmp_path):
    for name, more in ("local", []), ("remote", ["--scheduler", machines[2]]):
        inputs, out = list(map(str, files[:2])), tmp_path / name
        assert main(["run", *inputs, "--domains", "6", "--out", str(out), *more]) == 0
        model, new = str(out / "model.parcella"), str(files[2])
        assert main(["predict", model, new, "--out", str(out / "new"), *more]) == 0
    tables = "domains", "markers", "spatial_genes", "quality", "summary"
    for file in (f"{folder}{table}.csv" for folder in ("", "new/") for table in tables):
        assert (tmp_path / "local" / file).read_text() == (tmp_path / "remote" / file).read_text()


def test_workers_share_the_gene_tests_and_cell_types_of_one_section(machines, files, monkeypatch):
    monkeypatch.setattr(gene_pass, "VALUES_PER_REGION", (10_000, 10_000))
    monkeypatch.setattr(matrix, "BLOCK_VALUES", 5000)
    adata, reference = parcella.read(files[0], stream=True), parcella.read(files[1])

    def analyses(client):
        parcella.deconvolve(adata, reference, "annotation", client=client)
        options = {"key": "annotation", "client": client}
        tables = parcella.markers(adata, **options), parcella.spatial_genes(adata, **options)
        return [adata.obsm["cell_types"], *tables]

    expected, read, rows = analyses(None), matrix.Part.read, []
    with monkeypatch.context() as here:
        here.setattr(values, "RUN_SPOTS", 1)
        here.setattr(matrix.Part, "read", lambda part: rows.append(len(part.rows)) or read(part))
        parcella.markers(adata, key="annotation", client=machines[0])
    assert sum(rows) == values.RUNS  # by which the values are judged
    for found, local in zip(analyses(machines[0]), expected, strict=True):
        pd.testing.assert_frame_equal(found, local, check_exact=True)


def test_workers_share_the_counts_of_one_large_section(machines, tmp_path, monkeypatch):
    client = machines[0]
    parcella.datasets.simulate(n_spots=3000, n_genes=300).write_h5ad(tmp_path / "a.h5ad")
    local, remote = (parcella.read(tmp_path / "a.h5ad", stream=True) for _ in range(2))
    monkeypatch.setattr(survey, "AXIS_SPOTS", 1000)
    monkeypatch.setattr(workers, "SPARE_SHARE", 0)
    parcella.find_domains(local, 6)

    def set_block(size):
        import parcella.core.matrix

        parcella.core.matrix.BLOCK_VALUES = size

    client.run(set_block, 2000)
    with get_task_stream(client) as stream:
        parcella.find_domains(remote, 6, client=client)
    client.run(set_block, matrix.BLOCK_VALUES)
    assert len({task["worker"] for task in stream.data if task["key"].startswith("applied")}) == 2
    assert_same(local, remote)


def test_a_workers_error_and_another_release_are_named(machines, files, monkeypatch):
    adata = parcella.read(files, stream=True)
    moved = files[0].rename(files[0].with_suffix(".moved"))
    with pytest.raises(InputError, match=files[0].name):
        parcella.find_domains(adata, 6, client=machines[0])
    moved.rename(files[0])
    monkeypatch.setattr(Client, "run", lambda *_, **__: {"tcp://worker": "0.0.1"})
    with pytest.raises(InputError, match="lacks Parcella"):
        parcella.find_domains(adata, 6, client=machines[0])


def test_a_worker_that_is_killed_partway_changes_nothing(machines, files, monkeypatch):
    """Last, since it leaves one worker."""
    client, workers, _ = machines
    local, remote = parcella.read(files), parcella.read(files, stream=True)
    gather, rounds, lost = Cluster.gather, [], []

    def fatal(self, futures):
        rounds.append(futures)
        if len(rounds) == 20:
            address, held = max(client.has_what().items(), key=lambda pair: len(pair[1]))
            workers[client.scheduler_info()["workers"][address]["name"]].kill()
            lost.extend(held)
        return gather(self, futures)

    monkeypatch.setattr(Cluster, "gather", fatal)
    parcella.find_domains(remote, 6, client=client)
    parcella.find_domains(local, 6)
    assert lost
    assert len(client.nthreads()) == 1
    assert_same(local, remote)
    pd.testing.assert_frame_equal(parcella.markers(remote, client=client), parcella.markers(local))


def test_an_address_without_a_scheduler_is_named(layered, monkeypatch):
    monkeypatch.setattr(workers, "CONNECTION_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            parcella.find_domains(layered, client=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
