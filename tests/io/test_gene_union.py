import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import parcella
from parcella.adapters.absent_genes import left_out_as_undetected, sightings
from parcella.adapters.measured import stored_panels
from parcella.io.gathering import gather
from parcella.io.joining import stack


def sections(seed=0, n=3, n_genes=1500):
    """Whole transcriptomes of unequal size and depth, in which many genes are rare."""
    rng = np.random.default_rng(seed)
    rates = rng.lognormal(-3.5, 2.2, n_genes)
    parts = {}
    for name in "abcdef"[:n]:
        counts = rng.poisson(rates * rng.uniform(0.5, 2), (rng.integers(50, 200), n_genes))
        parts[name] = AnnData(counts, obsm={"spatial": rng.random((len(counts), 2))})
        parts[name].var_names = [f"G{i}" for i in range(n_genes)]
    return parts


def trimmed(part, fewest=1):
    return part[:, (part.X > 0).sum(axis=0) >= fewest].copy()


@pytest.mark.parametrize("seed", range(4))
def test_genes_left_out_as_undetected_come_back_as_zeros(seed):
    whole = sections(seed, n=2 + seed)
    adata = stack({name: trimmed(part) for name, part in whole.items()})
    expected = pd.concat([part.to_df() for part in whole.values()])
    assert set(adata.var_names) == set(expected.columns[expected.any()])
    np.testing.assert_array_equal(adata.X.toarray(), expected[adata.var_names])
    assert "measured" not in adata.varm
    assert "count as zeros" in adata.uns["read_inferred"][0]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["panel", "trimmed panel", "abundant genes", "older annotation"])
def test_genes_that_were_not_looked_for_are_missing(seed, kind):
    parts = sections(seed, n=2)
    totals, chance = parts["a"].X.sum(axis=0), np.random.default_rng(seed).random(1500)
    kept = {
        "abundant genes": totals >= np.quantile(totals, 0.8),
        "older annotation": (totals > 2) | (chance < 0.8),
    }.get(kind, chance < 0.7)
    parts["b"] = trimmed(parts["b"][:, kept], int(kind == "trimmed panel"))
    adata = stack(parts)
    assert adata.varm["measured"]["a"].all()
    assert list(adata.var_names[adata.varm["measured"]["b"]]) == list(parts["b"].var_names)


@pytest.mark.parametrize(
    ("common_lacked", "rare_lacked", "rarest", "listed_unseen", "undetected"),
    [
        (5, 6, 1, 0, True),
        (5, 5, 1, 0, False),
        (6, 50, 1, 0, False),
        (0, 50, 1, 20, True),
        (0, 50, 1, 21, False),
        (0, 50, 3, 0, True),
        (0, 50, 4, 0, False),
    ],
)
def test_both_sides_of_the_evidence(common_lacked, rare_lacked, rarest, listed_unseen, undetected):
    seen = np.tile(np.repeat([50, rarest, 4], [100, 20, 100]), (2, 1))
    listed = np.ones(seen.shape, bool)
    listed[1, :common_lacked] = listed[1, -rare_lacked:] = False
    seen[1, 120 : 120 + listed_unseen] = 0
    assert left_out_as_undetected(listed, sightings(seen * listed))[1] == undetected


def test_the_inference_can_be_overruled():
    parts = {name: trimmed(part, 3) for name, part in sections().items()}
    assert "measured" not in stack(parts).varm
    assert stack(parts, "missing").varm["measured"].sum().tolist() == [
        part.n_vars for part in parts.values()
    ]
    parts["a"] = parts["a"][:, :100].copy()
    assert "measured" in stack(parts).varm
    forced = stack(parts, "zero")
    assert "measured" not in forced.varm
    assert forced.uns["read_inferred"][0].endswith("as asked.")
    with pytest.raises(parcella.InputError, match="'zero' or 'missing'"):
        gather(parts, "none", None)


def test_a_nearly_empty_core_takes_no_gene_from_the_study():
    parts = {name: trimmed(part) for name, part in sections().items()}
    parts["core"] = AnnData(np.eye(4), obsm={"spatial": np.eye(4, 2)})
    parts["core"].var_names = [*parts["a"].var_names[:3], "Rare"]
    assert "measured" not in stack(parts).varm


def test_panels_without_common_genes_are_refused():
    parts = sections()
    parts["b"], parts["c"] = parts["b"][:, :100].copy(), parts["c"][:, 95:400].copy()
    with pytest.raises(parcella.InputError, match=r"too few genes \(5\): 'b' has 100 .* 'c' has"):
        stack(parts)


def test_missing_genes_stay_missing_when_saved_joined_again_renamed_or_subset(tmp_path):
    parts = sections()
    parts["b"] = parts["b"][:, :500].copy()
    last = parts.pop("c")
    stack(parts).write_h5ad(tmp_path / "first.h5ad")
    adata = stack({"x": anndata.read_h5ad(tmp_path / "first.h5ad"), "c": last})
    assert adata.varm["measured"].sum().to_dict() == {"x_a": 1500, "x_b": 500, "c": 1500}
    assert stored_panels(adata[adata.obs["section"] != "x_b"]).common.all()
    adata.obs["section"] = adata.obs["section"].cat.rename_categories({"x_b": "new"})
    assert stored_panels(adata).common.sum() == 500


def test_published_files_keep_their_immune_genes(shared_data):
    folder = shared_data / "unlabelled" / "her2_series"
    parts = {
        name: parcella.read(
            folder / "ST-cnts" / f"{name}.tsv.gz",
            coordinates=folder / "ST-spotfiles" / f"{name}_selection.tsv",
        )
        for name in ("A1", "H1")
    }
    adata = stack(parts)
    assert {"MS4A1", "CD3E", "CD274"} <= set(adata.var_names)
    assert "measured" not in adata.varm
    assert adata.X.sum() == sum(part.X.sum() for part in parts.values())


def test_each_sections_own_variable_genes_leave_the_others_missing(shared_data):
    adata = parcella.read(sorted((shared_data / "dlpfc").glob("15167?.h5ad")))
    assert adata.varm["measured"].sum().tolist() == [5000] * 4
    assert adata.varm["measured"].all(axis=1).sum() == 1125


def test_values_can_be_joined_as_they_are_stored():
    parts = sections(n=2)
    for part in parts.values():
        part.X = np.log1p(part.X)
    stored = np.vstack([part.X for part in parts.values()])
    np.testing.assert_allclose(stack(parts, restore=False).X.toarray(), stored, rtol=1e-6)
    np.testing.assert_allclose(stack(parts).X.toarray(), np.expm1(stored), rtol=1e-5)
