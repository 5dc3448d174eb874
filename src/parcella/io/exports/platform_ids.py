"""The ids under which 10x Genomics' viewers know the spots, whatever merging added to them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

BARCODE = r"(?P<id>[ACGT]{16}|s_\d+um_\d+_\d+|cellid_\d+)(?:[-.](?P<well>\d+))?(?:$|[^[:alnum:]])"
XENIUM_ID = r"(?P<id>[a-p]{8})[-.](?P<well>\d+)"
#: Columns of Xenium's table of cells. Its early versions number the cells.
XENIUM_COLUMNS = {"cell_id", "control_probe_counts", "control_codeword_counts"}


def visium_barcodes(ids: np.ndarray) -> np.ndarray | None:
    """Such as "AAACAAGTATCTCCCA-1" for "front_AAACAAGTATCTCCCA-1_2"; None for other ids."""
    return _extracted(ids, BARCODE)


def xenium_ids(ids: np.ndarray, cells: pd.DataFrame) -> np.ndarray | None:
    """From the column `cell_id`, where spatialdata-io keeps them, or else from the ids."""
    if "cell_id" in cells and cells["cell_id"].notna().all():
        given = cells["cell_id"].to_numpy()
        if set(cells.dropna(axis=1, how="all")) >= XENIUM_COLUMNS and given.dtype.kind in "iuf":
            return given.astype(np.int64)
        if (found := _extracted(given, XENIUM_ID)) is not None:
            return found
    return _extracted(ids, XENIUM_ID)


def _extracted(ids: np.ndarray, pattern: str) -> np.ndarray | None:
    for some in ids[:1], ids:
        text = pa.array(pd.Series(some).astype(str), pa.string())
        if (parts := pc.extract_regex(text, f"(?:^|[^[:alnum:]]){pattern}")).null_count:
            return None
    wells = pc.if_else(pc.equal(parts.field("well"), ""), "1", parts.field("well"))
    return pc.binary_join_element_wise(parts.field("id"), wells, "-").to_numpy(zero_copy_only=False)
