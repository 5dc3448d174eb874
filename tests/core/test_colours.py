import itertools
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import Delaunay, KDTree
from skimage.color import deltaE_ciede2000, rgb2lab

from parcella.core.colours import distinct_colours, domain_colours


def difference(a, b):
    return deltaE_ciede2000(*(rgb2lab(np.array(list(bytes.fromhex(c[1:]))) / 255) for c in (a, b)))


def mosaic(n_domains, seed):
    points = np.random.default_rng(seed).random((4000, 2))
    return points, KDTree(points[:n_domains]).query(points)[1]


@pytest.mark.parametrize(("n_domains", "least"), [(7, 20), (20, 20), (40, 15)])
def test_adjoining_domains_differ_clearly_and_more_than_in_palette_order(n_domains, least):
    points, labels = mosaic(n_domains, seed=n_domains)
    corners = labels[Delaunay(points).simplices]
    pairs, counts = np.unique(np.sort(corners[:, :2]), axis=0, return_counts=True)
    borders = [(a, b) for a, b in pairs[counts >= 5] if a != b]

    def closest(colours):
        return min(difference(colours[a], colours[b]) for a, b in borders)

    chosen = closest(domain_colours(points, labels, np.zeros(len(labels), int)))
    assert chosen > least
    assert chosen > closest(distinct_colours(n_domains))


def test_no_two_of_the_first_colours_look_alike():
    assert min(difference(*pair) for pair in itertools.combinations(distinct_colours(20), 2)) > 10


def test_overlapping_sections_do_not_touch():
    points, labels = mosaic(6, seed=0)
    both, sections = np.r_[labels, labels + 6], np.repeat([0, 1], len(labels))
    apart = domain_colours(np.r_[points, points + 5], both, sections)
    assert domain_colours(np.r_[points, points], both, sections) == apart


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.integers(-1, 45), min_size=1, max_size=60), st.sampled_from([2, 3]))
def test_every_code_gets_its_own_colour(codes, dimensions):
    labels = np.array(codes, dtype=np.int8)
    points = np.random.default_rng(0).integers(0, 3, (len(labels), dimensions)).astype(float)
    colours = domain_colours(points, labels, np.zeros(len(labels), np.int8))
    assert len(set(colours)) == len(colours) == max(codes) + 1
    assert all(re.fullmatch("#[0-9a-f]{6}", colour) for colour in colours)


def test_kept_colours_stay_and_are_not_reused():
    points, labels = mosaic(9, seed=1)
    keep = {2: distinct_colours(1)[0], 5: "#123456"}
    colours = domain_colours(points, labels, np.zeros(len(labels), int), keep=keep)
    assert {code: colours[code] for code in keep} == keep
    assert len(set(colours)) == 9
