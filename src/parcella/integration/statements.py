"""What was done to the features, in words for the log, the report and a paper's methods."""

from parcella.core.tissue import Tissue
from parcella.features.settings import Features

# In units of the tissue's own spread; a smaller correction moves next to no label.
NEGLIGIBLE = 0.005


def describe(tissue: Tissue) -> str:
    if tissue.basis is None or (settings := tissue.settings) is None:
        made = "The given features were reduced to their principal components."
    else:
        values = {"residuals": "depth-adjusted residuals", "log": "log-normalised counts"}
        kind = {"spatial": "spatially autocorrelated", "variable": "highly variable"}
        genes, components = tissue.basis.loadings.shape
        made = (
            f"The {values.get(settings.transform, 'normalised counts')} of {genes:,} "
            f"{kind[settings.selection]} genes were standardised and reduced to {components} "
            "principal components."
        )
    if not _corrected(tissue):
        return made
    return (
        f"{made} Before that, differences between the {len(tissue.corrections)} batches were "
        "removed as far as they were scattered over the genes and held in tissue that the batches "
        "share; differences in the make-up of the tissue were kept."
    )


def on_transform(tissue: Tissue, asked: Features) -> list[str]:
    """What the values were taken for, where the settings left that open."""
    used, sentences = tissue.settings or asked, []
    if asked.transform == "auto" and used.transform == "log":
        sentences.append(
            "Hardly any value is zero, as in a protein panel, so the domains were found from "
            "logarithms (the setting features.transform overrules that)."
        )
    if asked.balanced is None and used.balanced is False:
        sentences.append(
            "Each spot has a single label, such as a cell type, so rare labels count for more "
            "(the setting features.balanced overrules that)."
        )
    return sentences


def on_batches(tissue: Tissue, batch_key: str | None) -> list[str]:
    """Which batches there were, and how much was corrected."""
    if not (rows := tissue.corrections):
        return []
    batches = f"The column {batch_key!r} gives {len(rows)} batches."
    if batch_key is None:
        batches = f"Each of the {len(rows)} sections was taken for a batch (batch_key groups them)."
    if not _corrected(tissue):
        return [f"{batches} Nothing in their differences was clearly technical, so all were kept."]
    removed, kept = (max(rows, key=lambda row: row[part]) for part in ("removed", "kept"))
    return [
        f"{batches} Differences of up to {removed['removed']:.2f} (in {removed['batch']}) were "
        f"removed as technical, and of up to {kept['kept']:.2f} (in {kept['batch']}) kept as "
        "tissue, where 1 is the spread of the tissue within a batch."
    ]


def _corrected(tissue: Tissue) -> bool:
    return any(row["removed"] > NEGLIGIBLE for row in tissue.corrections)
