import colorsys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from sklearn.metrics import adjusted_rand_score

from parcella.core.colours import distinct_colours
from parcella.core.lineage import Division, nested


def division(codes, names=None):
    names = names or [str(code + 1) for code in range(max(codes) + 1)]
    return Division(pd.Categorical.from_codes(codes, names), distinct_colours(len(names)))


def test_names_by_hand():
    main = division([0, 0, 0, 0, 1, 2, 2, -1])
    coarser = {"two": np.array([1, 1, 1, 1, 0, 1, 1, -1])}
    finer = {
        "four": np.array([3, 0, 0, 0, 1, 2, 2, -1]),
        "five": np.array([3, 0, 0, 4, 1, 2, 2, -1]),
    }
    levels = nested(main, coarser, finer)
    assert {name: list(level.labels.dropna()) for name, level in levels.items()} == {
        "two": ["1+3", "1+3", "1+3", "1+3", "2", "1+3", "1+3"],
        "four": ["1.2", "1.1", "1.1", "1.1", "2", "3", "3"],
        "five": ["1.2", "1.1.1", "1.1.1", "1.1.2", "2", "3", "3"],
    }


@pytest.mark.parametrize(("count", "name"), [(4, "1+2+3+4"), (5, "1+2+3 and 2 more")])
def test_a_long_name_is_cut_short(count, name):
    assert nested(division(range(count)), {"one": np.zeros(count, int)}, {})["one"].names == [name]


@pytest.mark.parametrize(("count", "first"), [(9, "1.1"), (10, "1.01"), (150, "1.001")])
def test_parts_differ_in_colour_and_when_read_as_numbers(count, first):
    parts = nested(division([0] * count), {}, {"fine": np.arange(count)})["fine"]
    assert parts.names[0] == first
    assert len(set(map(float, parts.names))) == len(set(parts.colours)) == count


def test_a_part_does_not_take_the_name_of_another_domain():
    levels = nested(division([0, 0, 1], ["A", "A.1"]), {}, {"fine": np.arange(3)})
    assert levels["fine"].names == ["A.1", "A.2", "A.1*"]


@pytest.mark.parametrize("seed", range(8))
def test_nested_codes_keep_their_spots_and_get_their_parents_hue(seed):
    rng = np.random.default_rng(seed)
    codes = [rng.integers(40, size=2000)]
    for count in 25, 12, 5, 2:
        codes.append(rng.permutation(np.arange(codes[-1].max() + 1) % count)[codes[-1]])
    finest, fine, main, coarse, coarsest = codes
    given = {"coarse": coarse, "coarsest": coarsest}, {"fine": fine, "finest": finest}
    levels = nested(main := division(main), *given)
    for name, own in (given[0] | given[1]).items():
        assert adjusted_rand_score(own, levels[name].codes) == 1
        assert len(set(levels[name].colours)) == own.max() + 1
    for name, colour in zip(levels["finest"].names, levels["finest"].colours, strict=True):
        parent = main.colours[int(name.partition(".")[0]) - 1]
        hues = [colorsys.rgb_to_hls(*to_rgb(each))[0] for each in (colour, parent)]
        assert abs((hues[0] - hues[1] + 0.5) % 1 - 0.5) < 0.1


@pytest.mark.parametrize("seed", range(4))
def test_any_codes_are_made_to_nest(seed):
    two, three, main, six, nine = (
        np.random.default_rng(seed).integers([2, 3, 5, 6, 9], size=(99, 5)).T
    )
    levels = nested(division(main), {"3": three, "2": two}, {"6": six, "9": nine})
    chain = [levels["2"].codes, levels["3"].codes, main, levels["6"].codes, levels["9"].codes]
    for above, below in pairwise(chain):
        assert (pd.Series(above).groupby(below).nunique() == 1).all()
