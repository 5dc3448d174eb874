import os
from pathlib import Path

import pytest

from parcella import InputError, read
from parcella.io.exports.folder import output_folder


def write(out, then=None, **files):
    with output_folder(out, ["a"]) as folder:
        for name, text in files.items():
            (folder / name).write_text(text)
        if then:
            raise then


def contents(out):
    return {path.name: path.read_text() for path in out.iterdir()}


def test_a_new_run_replaces_all_of_the_old_and_nothing_else(tmp_path):
    write(tmp_path, a="1", stale="1", edited="1")
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "edited").write_text("mine")
    write(tmp_path, a="2")
    visible = {name: text for name, text in contents(tmp_path).items() if name[0] != "."}
    assert visible == {"a": "2", "notes": "mine", "edited": "mine"}


@pytest.mark.parametrize("name", ["a", "b"])
def test_another_file_of_the_same_name_is_not_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name}: Parcella did not write this file"):
        write(tmp_path, a="1", b="1")
    assert contents(tmp_path) == {name: "mine"}


def test_results_beside_the_input_are_not_read_as_input(tissue, tmp_path):
    with output_folder(tissue.tables(tmp_path)) as folder:
        tissue.anndata()[:5].copy().write_h5ad(folder / "result.h5ad")
    tissue.check(read(tmp_path))


def test_a_failed_first_run_leaves_no_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "new/out", KeyboardInterrupt, a="1")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("interrupted_move", range(6))
def test_an_interruption_while_moving_restores_the_earlier_run(
    tmp_path, monkeypatch, interrupted_move
):
    write(tmp_path, a="1", b="1")
    before, rename, moves = contents(tmp_path), Path.rename, iter(range(99))

    def interrupting(source, target):
        rename(source, target)
        if next(moves) == interrupted_move:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupting)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, a="2", c="2")
    assert contents(tmp_path) == before


def test_a_file_that_is_edited_during_a_run_is_not_replaced(tmp_path):
    write(tmp_path, a="1")

    def run():
        with output_folder(tmp_path) as folder:
            (folder / "a").write_text("2")
            (tmp_path / "a").write_text("3")
            os.utime(tmp_path / "a", ns=(0, 0))  # the clock may not have moved since the first run

    with pytest.raises(InputError, match="it was edited since"):
        run()
    assert (tmp_path / "a").read_text() == "3"
