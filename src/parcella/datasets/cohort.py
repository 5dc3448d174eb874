"""Simulated sections that share their gene programs."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from parcella.core.progress import step
from parcella.datasets import anatomy
from parcella.datasets.design import PLATFORMS, Section, check_design
from parcella.datasets.expression import N_CELL_TYPES, draw_counts, draw_programs

CHANGED_SHARE = 0.1
CELL_TYPES = [f"Type {letter}" for letter in "ABCDEFGH"[:N_CELL_TYPES]]


@step("Simulating tissue")
def simulate_cohort(
    sections: Sequence[Section],
    *,
    tissue: Literal["layers", "tumour"] = "layers",
    n_genes: int = 500,
    n_domains: int = 6,
    effect: float = 1.0,
    thin_layer: bool = False,
    niche: bool = False,
    batch_effect: float = 0.15,
    donor_effect: float = 0.15,
    changed_domain: str | None = None,
    fold_change: float = 2.0,
    random_state: int = 0,
) -> AnnData:
    """Simulate sections that share their gene programs. Their coordinates overlap.

    Parameters
    ----------
    sections
        A `Section` for each section, which gives its size, platform, donor and treatment.
    tissue, n_genes, n_domains, effect, thin_layer, niche
        As in `simulate`. They hold for all sections.
    batch_effect, donor_effect
        Standard deviations of a gene's natural log expression between sections and donors.
        The donor's is a median over genes, and half its variance is particular to each domain.
    changed_domain, fold_change
        In treated sections, a tenth of the genes change by this factor in this domain, half of
        them up and half down.
    random_state
        The seed. The same seed gives the same cohort.

    Returns
    -------
    As `simulate`, with `section`, `donor` and `condition` ("control", "treated") in `obs`,
    and the planted `log2_fold_change` in `var`.

    Examples
    --------
    >>> sections = [Section(treated=i >= 4) for i in range(8)]
    >>> adata = parcella.datasets.simulate_cohort(sections, changed_domain="Layer 2")
    """
    small = [anatomy.THIN_LAYER] * thin_layer + [anatomy.NICHE] * niche
    names = anatomy.domain_names(tissue, n_domains - len(small)) + small
    check_design(sections, tissue, n_domains - len(small), n_genes, names, changed_domain)
    rng = np.random.default_rng(random_state)
    programs = draw_programs(n_genes, n_domains, effect, rng)
    changed = rng.permutation(n_genes)[: int(CHANGED_SHARE * n_genes) if changed_domain else 0]
    planted = np.zeros(n_genes)
    planted[changed] = np.log2(fold_change) * (-1) ** np.arange(len(changed))
    treatment = 2 ** np.outer(np.array(names) == changed_domain, planted)
    sheet = pd.DataFrame(
        [
            (f"S{i}", section.donor or f"D{i}", "treated" if section.treated else "control")
            for i, section in enumerate(sections, 1)
        ],
        columns=["section", "donor", "condition"],
    ).astype("category")
    spread = donor_effect / np.sqrt(2) * rng.spawn(1)[0].lognormal(0, 0.4, n_genes)
    donors = {
        donor: rng.lognormal(0, spread) * rng.lognormal(0, spread, (n_domains, n_genes))
        for donor in sheet["donor"].unique()
    }
    parts, spatial = [], {}
    for section, name, donor in zip(sections, sheet["section"], sheet["donor"], strict=True):
        platform = PLATFORMS[section.platform]
        points = anatomy.place_spots(section.n_spots, platform.jitter, rng)
        labels = anatomy.draw_domains(tissue, points, names, rng)
        labels = anatomy.without(labels, points, [names.index(gone) for gone in section.missing])
        cells = rng.multinomial(platform.cells_per_spot, programs.mixtures[labels])
        mixture = (cells / platform.cells_per_spot).astype(np.float32)
        folds = programs.domains * donors[donor] * rng.lognormal(0, batch_effect, n_genes)
        folds = folds * treatment if section.treated else folds
        depth = section.depth or platform.depth
        counts = draw_counts(mixture, programs.cell_types, folds, labels, depth, rng)
        parts.append((counts, (points - points.min(axis=0) + 1) * platform.pitch, labels, mixture))
        spatial[name] = {
            "images": {},
            "scalefactors": {"spot_diameter_fullres": platform.diameter, "microns_per_pixel": 1.0},
            "metadata": {"platform": f"simulated {section.platform}"},
        }
    matrices, *arrays = zip(*parts, strict=True)
    positions, annotation, proportions = map(np.concatenate, arrays)
    obs = sheet.loc[sheet.index.repeat([section.n_spots for section in sections])].assign(
        annotation=pd.Categorical.from_codes(annotation, names).remove_unused_categories(),
        cell_type=pd.Categorical.from_codes(proportions.argmax(axis=1), CELL_TYPES),
    )
    obs.index = pd.Index([f"spot{i + 1}" for i in range(len(obs))])
    marker_of = pd.Categorical.from_codes(programs.marker_of, names)
    genes = [f"Gene{i + 1}" for i in range(n_genes)]
    return AnnData(
        sparse.csr_matrix(sparse.vstack(matrices) if len(matrices) > 1 else matrices[0]),
        obs=obs,
        var=pd.DataFrame({"marker_of": marker_of, "log2_fold_change": planted}, index=genes),
        obsm={
            "spatial": positions,
            "proportions": pd.DataFrame(proportions, index=obs.index, columns=CELL_TYPES),
        },
        uns={"spatial": spatial},
    )
