import numpy as np
import pytest
from scipy import stats

from parcella.core.probabilities import benjamini_hochberg, overlap_chance


def test_adjusted_p_values_are_scipys():
    pvalues = np.append(np.random.default_rng(0).random(500).round(2) ** 4, [0, 1, 1e-300])
    np.testing.assert_allclose(benjamini_hochberg(pvalues), stats.false_discovery_control(pvalues))
    assert len(benjamini_hochberg([])) == 0


@pytest.mark.parametrize(("one", "other", "n"), [(5, 9, 10), (0, 3, 3), (300, 100, 10**6)])
def test_the_chance_of_an_overlap_is_scipys_also_where_it_is_impossible(one, other, n):
    overlaps = np.arange(-2, 40)
    expected = stats.hypergeom.pmf(overlaps, n, one, other)
    np.testing.assert_allclose(overlap_chance(overlaps, one, other, n), expected, rtol=1e-7)
