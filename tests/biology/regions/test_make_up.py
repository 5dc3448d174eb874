import pandas as pd
import pytest
from anndata import AnnData

import parcella
from parcella import biology


def study(**sections):
    """Sections from their numbers of spots in each domain. A name's first letter is the patient."""
    rows = [
        (section, section[0], domain)
        for section, sizes in sections.items()
        for domain, size in sizes.items()
        for _ in range(size)
    ]
    return AnnData(obs=pd.DataFrame(rows, columns=["section", "patient", "domain"]).rename(str))


@pytest.mark.parametrize("by", [None, "patient"])
def test_shares_are_a_cross_table_of_the_spots_with_both_values(by):
    adata = study(a1={"x": 30, "y": 10}, a2={"x": 5, "y": 55}, b1={"y": 20})
    adata.obs.loc["0", "domain"] = adata.obs.loc["1", "patient"] = None
    expected = pd.crosstab(adata.obs[by or "section"], adata.obs["domain"], normalize="index")
    pd.testing.assert_frame_equal(biology.shares(adata, by), expected.rename_axis(columns=None))


def test_a_domain_of_one_patient_is_private_in_spite_of_stray_spots():
    adata = study(
        a1={"stroma": 50, "tumour": 50},
        a2={"stroma": 60, "tumour": 20},
        b1={"stroma": 5000, "tumour": 60},  # more stray spots than a1 has real ones
        c1={"stroma": 20, "tumour": 2},
    )
    table = biology.prevalence(adata, by="patient")
    assert table.to_numpy().tolist() == [
        ["stroma", "shared", 3, 3, "a, b, c"],
        ["tumour", "private", 1, 3, "a"],
    ]
    assert biology.prevalence(adata)["present_in"][1] == "a1, a2"


@pytest.mark.parametrize(
    ("first", "second", "size", "status"),
    [
        (900, 30, 1000, "shared"),
        (900, 29, 1000, "private"),
        (100, 11, 1000, "shared"),
        (100, 9, 1000, "private"),
        (100, 5, 20, "shared"),
        (100, 4, 20, "private"),
        (3, 0, 20, "private"),
    ],
)
def test_both_sides_of_each_limit(first, second, size, status):
    adata = study(a={"x": first, "y": 1000 - first}, b={"x": second, "y": size - second})
    assert biology.prevalence(adata)["status"][0] == status


def test_one_section_has_nothing_private_and_an_empty_column_is_refused():
    adata = study(a={"x": 10})
    assert biology.prevalence(adata)["status"].tolist() == ["shared"]
    adata.obs["patient"] = " "
    with pytest.raises(parcella.InputError, match="no value"):
        biology.shares(adata, "patient")
