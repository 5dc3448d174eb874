"""The stored tables that the pages show in another shape, and the names that readers see."""

import pandas as pd
import results

TISSUES = {
    "dlpfc": "Human cortex, Visium",
    "dlpfc_pcs": "Human cortex, Visium (components)",
    "brain_anterior_pcs": "Mouse brain, Visium (components)",
    "breast_pcs": "Breast cancer, Visium (components)",
    "breast_ductal_pcs": "Ductal carcinoma, Visium (components)",
    "her2st": "HER2-positive tumours, ST",
    "pancreas_pdac": "Pancreatic cancer, ST",
    "heart_fetal": "Fetal heart, ST",
    "lymph_node_protein": "Lymph node, proteins on Visium",
    "olfactory_bulb": "Olfactory bulb, ST",
    "merfish_hypothalamus": "Hypothalamus, MERFISH",
    "starmap_mpfc": "Prefrontal cortex, STARmap",
    "starmap_visual": "Visual cortex, STARmap",
    "osmfish_cortex": "Somatosensory cortex, osmFISH",
    "spleen_cell_types": "Spleen, cell types from CODEX",
}
PROGRAMS = {
    "held-out": "Default, tissue left out",
    "adaptive": "Default",
    "adaptive-chosen": "Default, number not given",
    "streamed": "Default, counts on disk",
    "workers": "Default, two Dask workers",
    "command": "Whole command",
    "hast": "HAST",
    "gcast": "GCAST",
    "hast-untrained": "HAST, untrained",
    "gcast-untrained": "GCAST, untrained",
    "hast-paper": "`HAST.paper()`",
    "gcast-paper": "`GCAST.paper()`",
    "banksy": "BANKSY",
    "nichepca": "NichePCA",
    "graphst": "GraphST",
    "no-space": "No space",
}
NAMES = TISSUES | PROGRAMS | {"tissue": "Tissue", "program": "Program", "unlabelled": "Bone marrow"}
PEERS = ["banksy", "nichepca"]


def by_tissue() -> pd.DataFrame:
    """Each program's mean ARI over the sections of each tissue."""
    table = results.table("accuracy").pivot_table("ari", "tissue", "variant")
    table["held-out"] = results.table("held_out").set_index("tissue")["ari"]
    return table.loc[list(TISSUES), [name for name in PROGRAMS if name in table]]


def compared() -> pd.DataFrame:
    """The tissues on which all peers ran."""
    return by_tissue().dropna(subset=PEERS)


def accuracy() -> pd.DataFrame:
    table, shared = by_tissue(), compared()
    means = {
        f"**Mean of all {len(table)}**": table.mean(skipna=False),
        f"**Mean of the {len(shared)} with both peers**": shared.mean(skipna=False),
    }
    return pd.concat([table, pd.DataFrame(means).T]).rename_axis("tissue")


def losses(margin: float = 0.01) -> pd.DataFrame:
    """The tissues on which a program from elsewhere beats the default, beyond noise."""
    table = by_tissue()
    others = table[[*PEERS, "no-space"]]
    best = {"Default": table["adaptive"], "Best other": others.idxmax(axis=1)}
    table = pd.DataFrame(best | {"Its ARI": others.max(axis=1)})
    return table[table["Its ARI"] > table["Default"] + margin]


def seeds() -> pd.DataFrame:
    """How far below its section's mean the worst seed lies, for programs run with several."""
    runs = results.table("accuracy")
    runs["gap"] = (runs["ari"] - runs["worst"]).where(runs["seeds"].str.contains(","))
    table = runs.groupby("variant").agg(
        Seeds=("seeds", lambda each: "; on some sections ".join(each.value_counts().index)),
        **{"Mean gap": ("gap", "mean"), "Largest gap": ("gap", "max")},
    )
    return table.loc[[name for name in PROGRAMS if name in table.index]].rename_axis("program")


def with_mean(name: str) -> pd.DataFrame:
    table = results.table(name).drop(columns="command").set_index("tissue")
    table.loc["**Mean**"] = table.mean()
    return table


def speed() -> pd.DataFrame:
    table = results.table("speed").query("sections == '151674'").set_index("program")
    table["Times the default's, warm"] = table["warm s"] / table.loc["adaptive", "warm s"]
    names = {"warm s": "Warm, s", "fresh s": "Fresh, s", "peak GB": "Peak GB"}
    order = [name for name in PROGRAMS if name in table.index]
    return table.loc[order].drop(columns="sections").rename(columns=names)


def scale(kind: str) -> pd.DataFrame:
    table = results.table("scale")
    table = table[table["input"] == kind].sort_values(["program", "spots"])
    names = {"spots": "Spots", "s": "Seconds", "peak GB": "Peak GB", "note": "Note"}
    return table.drop(columns="input").dropna(axis=1, how="all").rename(columns=names)


def headline() -> pd.DataFrame:
    """The README's table."""
    shared, every = compared().mean(skipna=False), by_tissue().mean(skipna=False)
    for means in shared, every:
        means["adaptive"] = means["held-out"]
    rows = {
        f"Agreement with annotations (ARI), {len(by_tissue())} tissues": every,
        f"The same, on the {len(compared())} that both peers ran on": shared,
    }
    if "speed" in results.load():
        rows["Seconds for a Visium section"] = speed()["Warm, s"]
    if "scale" in results.load():
        million = scale("cells").query("900_000 < Spots < 1_100_000")
        rows["Seconds for a million cells"] = million.set_index("program")["Seconds"]
    table = pd.DataFrame(rows).T.reindex(columns=["adaptive", "hast", "gcast", *PEERS])
    return table.rename_axis(" ")
