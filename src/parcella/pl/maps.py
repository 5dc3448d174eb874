"""Maps of the tissue, one panel for each section."""

from collections.abc import Sequence
from typing import Any

from anndata import AnnData
from matplotlib.colors import to_rgba_array

import parcella
from parcella import biology
from parcella.adapters.stored import Stored
from parcella.core.errors import InputError
from parcella.core.progress import step
from parcella.pl import canvas, drawing, measures
from parcella.pl.atlas import map_measures, map_panels
from parcella.pl.measures import Measure
from parcella.pl.scenes import domain_title, scenes


@step("Drawing maps")
def domains(
    adata: AnnData,
    *,
    key: str = "domain",
    section: str | None = None,
    image: bool = True,
    size: float = 1.0,
    ax: Any = None,
) -> Any:
    """Map the domains, each in the same colour in every section.

    Parameters
    ----------
    key
        The `obs` column with the labels; an annotation serves too.
    section
        The one section to draw; by default all.
    image
        Whether to draw over the tissue image, where there is one.
    size
        A factor on the spots' diameter. Smaller spots show more of the image.
    ax
        Axes to draw on, one for each panel.

    Returns
    -------
    The axes, or a list of them if there are several panels.

    Examples
    --------
    >>> parcella.pl.domains(adata).figure.savefig("domains.pdf")
    """
    stored = Stored(adata, key)
    shown, codes = scenes(stored, section), stored.labels.codes
    names, colours = canvas.key_entries(stored)
    axes = map_panels(ax, shown)
    for panel, scene in zip(axes, shown, strict=True):
        drawing.draw(
            panel, scene, to_rgba_array(colours)[codes[scene.rows]], image=image, size=size
        )
        if len(stored.sections.categories) > 1:
            panel.set_title(canvas.literal(scene.name), fontsize=11)
    top_right = min(canvas.grid_columns(len(axes)), len(axes)) - 1 if ax is None else -1
    canvas.legend(axes[top_right], names, colours, key)
    return canvas.returned(axes)


def confidence(adata: AnnData, *, key: str = "domain", **options: Any) -> Any:
    """Map how sure each spot's domain is. The options are those of `domains`.

    Examples
    --------
    >>> parcella.pl.confidence(adata)
    """
    stored = Stored(adata, key)
    if (values := measures.confidence(stored)) is None:
        raise InputError(f"There is no obs['{key}_confidence']: run parcella.find_domains first.")
    return map_measures(stored, [Measure("Confidence", "", values, (0, 1))], **options)


def genes(
    adata: AnnData,
    genes: str | Sequence[str],
    *,
    denoised: bool = False,
    key: str = "domain",
    layer: str | None = None,
    **options: Any,
) -> Any:
    """Map log-normalised or `denoised` expression. The other options are those of `domains`.

    Examples
    --------
    >>> parcella.pl.genes(adata, ["MBP", "PCP4"], denoised=True)
    """
    stored = Stored(adata, key)
    names = measures.gene_list(stored, genes)
    if denoised:
        table = parcella.denoise(adata, names, key=key)  # a name may have several columns
        maps = [Measure(name, "denoised", table[[name]].max(axis=1).to_numpy()) for name in names]
    else:
        maps = list(measures.expression(stored, names, layer))
    return map_measures(stored, maps, **options)


def quality(
    adata: AnnData, *, key: str = "domain", layer: str | None = None, **options: Any
) -> Any:
    """Map counts, detected genes and mitochondrial share. The options are those of `domains`.

    Examples
    --------
    >>> parcella.pl.quality(adata, image=False)
    """
    table = biology.quality(adata, key=key, layer=layer)
    maps = [Measure(measures.QUALITY[name], "", table[name].to_numpy(float)) for name in table]
    return map_measures(Stored(adata, key), maps, **options)


def boundary(adata: AnnData, domain: str | int, *, key: str = "domain", **options: Any) -> Any:
    """Map the distance to a domain's boundary, negative inside. Options are those of `domains`.

    Examples
    --------
    >>> parcella.pl.boundary(adata, "White matter")
    """
    distance = biology.boundary_distance(adata, domain, key=key)
    title, unit = f"Distance from the edge of {domain_title(str(domain))}", distance.attrs["unit"]
    measure = Measure(
        title, unit, distance.to_numpy(), (distance.min(), distance.max()), signed=True
    )
    return map_measures(Stored(adata, key), [measure], **options)
