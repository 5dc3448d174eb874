"""A copy of an AnnData that costs nothing, for each state of the work."""

from anndata import AnnData

from parcella.adapters.inputs import layer_names


def shallow_copy(adata: AnnData) -> AnnData:
    """Its columns and entries can be replaced. The arrays in them are the original's."""
    parts = {name: dict(getattr(adata, name)) for name in ("obsm", "varm", "obsp", "varp", "uns")}
    return AnnData(
        adata.X,
        obs=adata.obs.copy(deep=False),
        var=adata.var.copy(deep=False),
        layers={name: adata.layers[name] for name in layer_names(adata)},
        raw=adata.raw,
        **parts,
    )
