import anndata
import numpy as np
import pandas as pd
import pytest

import parcella


def colours(tab):
    return dict(
        zip(tab.labels.cat.categories, tab.bench.state.adata.uns["domain_colors"], strict=True)
    )


def test_strokes_give_the_domains_of_the_library(explore, out):
    tab, adata = explore(out), anndata.read_h5ad(out / "result.h5ad")
    guide = adata.obs["annotation"].iloc[::11]
    for name in guide.cat.categories:
        tab.do("stroke", shapes=tab.around(np.flatnonzero(guide == name) * 11), value=name)
    parcella.find_domains(adata, 4, guide=guide, random_state=3)
    assert list(tab.labels) == list(adata.obs["domain"])


def test_names_and_colours_stay_on_their_tissue_when_the_domains_are_found_again(explore, out):
    tab = explore(out)
    tab.do("rename", domain="1", value="Largest")
    before, coloured = tab.labels.copy(), colours(tab)
    shrunk = np.flatnonzero(before == "Largest")[:45]  # so that it is no longer the first
    assert tab.do("mask", shapes=tab.around(shrunk))["remark"] == ""
    assert tab.labels.cat.categories[0] != "Largest"
    assert (tab.labels[before == "Largest"].dropna() == "Largest").mean() > 0.8
    assert (
        tab.labels.map(colours(tab)).astype(str) == before.map(coloured).astype(str)
    ).mean() > 0.8
    rest = np.flatnonzero(tab.labels == "Largest")
    remark = tab.do("stroke", shapes=tab.around(rest[::3]), value="Other")["remark"]
    assert remark == "No domain is called “Largest” any more."


@pytest.mark.parametrize("seed", range(2))
def test_undo_and_redo_pass_through_the_same_states_and_a_restart_keeps_the_last(
    explore, out, seed
):
    tab, rng = explore(out), np.random.default_rng(seed)
    states = [tab.labels.copy()]
    for action in rng.permutation(["rename", "merge", "split", "stroke", "stroke", "mask"]):
        one, other = map(str, rng.choice(tab.labels.cat.categories, 2, replace=False))
        value = {"merge": other, "split": 2}.get(action, f"Name {len(states)}")
        rows = np.flatnonzero(tab.labels == one)[:6]
        tab.do(str(action), domain=one, value=value, shapes=tab.around(rows))
        states.append(tab.labels.copy())
    for action, expected in ("undo", states[-2::-1]), ("redo", states[1:]):
        for state in expected:
            tab.do(action)
            pd.testing.assert_series_equal(tab.labels, state)
    restarted = explore(out)
    pd.testing.assert_series_equal(restarted.labels, states[-1])
    assert not restarted.do("undo")["work"]["unsaved"]
    assert not list(out.glob(".parcella-unsaved*"))


def test_a_wrong_edit_is_refused_in_a_sentence_and_changes_nothing(explore, out):
    tab = explore(out)
    dot, off = tab.around([0]), [{"section": 0, "slab": 0, "points": [[-9e4, 0]], "reach": 5}]
    for asked, sentence in (
        ({"action": "rename", "domain": "1", "value": "2"}, "Two domains would be named '2'."),
        ({"action": "rename", "domain": "1", "value": " "}, "A domain's name cannot be empty."),
        ({"action": "split", "domain": "1", "value": 99}, "Domain '1' can be split into 2 to 20"),
        ({"action": "stroke", "shapes": dot, "value": "NA"}, "A guide reads 'NA' as no label."),
        ({"action": "stroke", "shapes": off, "value": "A"}, "There is no tissue under"),
        ({"action": "mask", "shapes": [{"section": 7}]}, "That is no shape"),
        ({"action": "mask", "shapes": tab.around(range(500))}, "Domains need"),
        ({"action": "erase", "shapes": dot}, "There is no stroke"),
        ({"action": "undo"}, "There is nothing to undo."),
        ({"action": "drop"}, "There is no action"),
    ):
        answer = tab.post("/edit", **asked)
        assert (answer.status_code, answer.text[: len(sentence)]) == (400, sentence)
    assert tab.get("/result").json["work"]["revision"] == 0


def test_saved_tables_follow_a_new_name_but_not_other_spots(explore, out):
    tab = explore(out)
    tab.do("rename", domain="1", value="<b>New")
    slots = tab.get("/tables").json["slots"]
    assert "&lt;b&gt;New" in slots["parts"]
    assert "sets.gmt" in slots["parts"]
    tab.do("merge", domain="2", value="3")
    slots = tab.get("/tables").json["slots"]
    assert "sets.gmt" not in slots["parts"]
    assert "return when you save" in slots["parts"]
    assert slots["domains"].count('class="markers"') == 3
