"""Which stitched sections continue each other so smoothly that they need no correction."""

import numpy as np
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from parcella.core.arrays import Ints
from parcella.core.tissue import Frame
from parcella.graphs.neighbours import rows_by_group
from parcella.graphs.operators import edge_starts

FALSE_STEP_RATE = 1e-4
FEWEST_SEAM_SPOTS = 10


def seamless_groups(frame: Frame, sections: Ints) -> list[Ints]:
    """Each group's rows: sections share one if the features show no step across their seam."""
    if (sections == sections[0]).all():
        return [np.arange(len(sections))]
    features, graph = frame.features, frame.diffusion.graph
    starts, ends = edge_starts(graph), graph.indices
    crossing = sections[starts] < sections[ends]
    starts, ends = starts[crossing], ends[crossing]
    n_sections = int(sections.max()) + 1
    joined = sparse.lil_array((n_sections, n_sections))
    for seam in rows_by_group(sections[starts].astype(np.intp) * n_sections + sections[ends]):
        sides = features[np.unique(starts[seam])], features[np.unique(ends[seam])]
        if min(map(len, sides)) >= FEWEST_SEAM_SPOTS:
            steps = features[starts[seam]] - features[ends[seam]]
            uncertainty = steps.var(axis=0) / 2 * sum(1 / len(side) for side in sides) + 1e-12
            statistic = (np.square(steps.mean(axis=0)) / uncertainty).sum()
            if special.chdtrc(features.shape[1], statistic) > FALSE_STEP_RATE:
                joined[sections[starts[seam[0]]], sections[ends[seam[0]]]] = 1
    return rows_by_group(connected_components(joined, directed=False)[1][sections])
