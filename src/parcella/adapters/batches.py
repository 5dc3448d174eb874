"""Which spots share a batch."""

import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.schema import SHEET_COLUMNS
from parcella.core.errors import InputError


def batches_of(
    adata: AnnData, batch_key: str | None, sections: pd.Categorical
) -> tuple[str | None, pd.Categorical, list[str]]:
    """The column that names the batches, each spot's batch, and what was inferred.

    Without `batch_key` or a sample sheet's column "batch", each section is a batch.
    """
    inferred = []
    in_sheet = [name for name in adata.uns.get(SHEET_COLUMNS, ()) if name.lower() == "batch"]
    if batch_key is None and in_sheet and in_sheet[0] in adata.obs:
        batch_key = str(in_sheet[0])
        inferred.append(
            f"The sample sheet's column {batch_key!r} says which sections share a batch."
        )
    if batch_key is None:
        return None, sections, inferred
    batches = inputs.known_names(adata, batch_key).remove_unused_categories()
    if batches.isna().any():
        raise InputError(
            f"The column {batch_key!r} names no batch for {batches.isna().sum()} spots, the first "
            f"being in section {sections[batches.isna()][0]!r}."
        )
    return batch_key, batches, inferred
