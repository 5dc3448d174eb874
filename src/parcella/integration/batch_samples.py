"""Some smoothed spots of each batch, by which its tissue is recognised in other batches."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from parcella.core.arrays import Floats, Ints, Mask, sample_rows
from parcella.core.shards import Shards
from parcella.features.reduction import l2_normalise
from parcella.features.survey import Subsample
from parcella.graphs.diffusion import Diffusion, choose_steps
from parcella.graphs.scales import shared_steps

MATCHED_SPOTS = 100_000
MATCHED_PER_BATCH = (100, 2000)


@dataclass(frozen=True)
class BatchSamples:
    spots: dict[int, Floats]
    #: The batches whose tissue varies. Uniform tissue shows nothing to recognise it by.
    varied: Ints

    @classmethod
    def of(
        cls,
        projected: Shards[tuple[Floats, Floats]],
        samples: Shards[Subsample],
        batches: Ints,
        traits: Floats,
        patterned: Mask,
    ) -> Self:
        """`projected` holds the subsampled spots around their batch's mean, and their baselines."""
        size = int(np.clip(MATCHED_SPOTS // (int(batches.max()) + 1), *MATCHED_PER_BATCH))
        steps = projected.map(lambda own, s: choose_steps(s.graph, l2_normalise(own[0])), samples)
        steps = shared_steps(steps, traits)
        found = projected.map(_smoothed, samples, samples.split(batches), steps, size).gather()
        pieces: dict[int, list[Floats]] = {}
        varied = set()
        for of_frame, has_pattern in zip(found, patterned, strict=True):
            for batch, piece in of_frame.items():
                if has_pattern or batch in pieces:
                    varied.add(batch)
                pieces.setdefault(batch, []).append(piece)
        spots = {batch: _some(np.vstack(own), size) for batch, own in pieces.items()}
        return cls(spots, np.array(sorted(varied), np.intp))

    @property
    def spread(self) -> float:
        """The variance of the tissue within a batch."""
        return float(np.square(np.vstack(list(self.spots.values()))).sum(axis=1).mean()) + 1e-12


def _smoothed(
    projected: tuple[Floats, Floats], sample: Subsample, batches: Ints, steps: int, size: int
) -> dict[int, Floats]:
    """Per unit of baseline, as the batches' means are, so that depth does not show."""
    (values, baseline), diffusion = projected, Diffusion.over(sample.graph, steps)
    weights = np.maximum(diffusion.smooth(np.square(baseline)), 1e-6)
    smoothed, own = diffusion.smooth(values * baseline[:, None]), batches[sample.rows]
    smoothed /= weights[:, None]
    return {int(batch): _some(smoothed[own == batch], size) for batch in np.unique(own)}


def _some(spots: Floats, size: int) -> Floats:
    return spots[sample_rows(len(spots), size, np.random.default_rng(0))]
