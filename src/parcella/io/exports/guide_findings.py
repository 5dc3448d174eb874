"""What a guided run found out about its guide, as tables."""

import pandas as pd

from parcella.adapters.stored import Stored
from parcella.io.exports.table import domain_table


def guide_tables(stored: Stored) -> dict[str, pd.DataFrame]:
    """The contradicted spots, the most doubtful first, and the suggested ones. None if unguided."""
    adata, keys, record = stored.adata, stored.keys, stored.record
    tables = {} if record.suggestions is None else {"suggestions": record.suggestions}
    if stored.is_guided.any() and keys.contradicted in adata.obs:
        table = domain_table(adata, key=stored.key).filter(
            ["spot", "section", *"xyz", "confidence"]
        )
        table["guide"] = adata.obs[keys.guide].array
        table["suggested"] = adata.obs[keys.contradicted].array
        tables["contradicted"] = table.dropna(subset="suggested").sort_values("confidence")
    return tables
