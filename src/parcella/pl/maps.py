"""Maps of the tissue, one panel for each section."""

from collections.abc import Sequence
from typing import Any

from anndata import AnnData

import parcella
from parcella import biology
from parcella.adapters.stored import Stored
from parcella.core.errors import InputError
from parcella.pl import measures
from parcella.pl.atlas import map_labels, map_measures
from parcella.pl.measures import Measure
from parcella.pl.scenes import domain_title
from parcella.pl.style import MapStyle


def domains(
    adata: AnnData,
    *,
    key: str | Sequence[str] = "domain",
    section: str | None = None,
    image: bool = True,
    size: float = 1.0,
    alpha: float | None = None,
    palette: Any = None,
    groups: str | int | Sequence[str | int] | None = None,
    outline: bool | str = False,
    legend: bool | str | None = True,
    title: str | Sequence[str] | None = None,
    ncols: int | None = None,
    crop: Sequence[float] | None = None,
    ax: Any = None,
) -> Any:
    """Map the domains, each in the same colour in every panel.

    Parameters
    ----------
    adata
        Spots with domains.
    key
        The `obs` column with the domains; an annotation serves too. Several columns are drawn
        side by side.
    section
        The one section to draw; by default all.
    image
        Whether to draw over the tissue image, where there is one.
    size
        A factor on the spots' diameter. Smaller spots show more of the image.
    alpha
        The spots' opacity, from 0 to 1. By default they are translucent over an image.
    palette
        The colours for this figure: a list with one for each domain, a dict for any of them, or
        a matplotlib colour map or its name.
    groups
        The domains to show. The other spots are pale grey or, over an image, left out.
    outline
        Whether to draw the domains' borders, or their colour. With `alpha=0` they have the
        domains' colours.
    legend
        Whether to draw the key. `"on data"` writes each name on its domain.
    title
        A title for the figure, or a list with one for each panel. `""` removes the titles.
    ncols
        How many panels stand in a row.
    crop
        The part to show, as (left, right, top, bottom) in the units of the coordinates.
    ax
        Axes to draw on, one for each panel; by default those of a new figure.

    Returns
    -------
    The axes or, for several panels, a list with the axes of each. Beyond 64 panels the sections
    are drawn together as one picture, so the list repeats the axes that they share.

    Examples
    --------
    >>> parcella.pl.domains(adata).figure.savefig("domains.pdf")
    >>> parcella.pl.domains(adata, groups=["2", "5"], outline=True, crop=(4000, 7000, 2000, 5000))
    """
    if not (keys := [key] if isinstance(key, str) else list(key)):
        raise InputError("Name at least one column as key.")
    style = MapStyle(
        section=section, image=image, size=size, alpha=alpha, palette=palette, groups=groups,
        outline=outline, legend=legend, title=title, ncols=ncols, crop=crop, ax=ax,
    )  # fmt: skip
    return map_labels([Stored(adata, each) for each in keys], style)


def confidence(adata: AnnData, *, key: str = "domain", **options: Any) -> Any:
    """Map how sure each spot's domain is, from 0 to 1.

    Parameters
    ----------
    adata
        Spots with domains.
    key
        The `obs` column with the domains that `find_domains` found.
    **options
        Those of `parcella.pl.domains`, such as `section`, `groups`, `outline` and `crop`. `cmap` or
        `palette` is the colour map, and `vmin` and `vmax` are the ends of its scale.

    Returns
    -------
    The axes, or a list with the axes of each map, as `parcella.pl.domains` gives.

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
    """Map the log-normalised expression of genes.

    A section that did not measure a gene is grey.

    Parameters
    ----------
    adata
        Spots with domains.
    genes
        One gene or several. Columns that share a name are summed.
    denoised
        Whether to draw the smoothed values of `parcella.denoise` instead of the measured ones.
    key
        The `obs` column with the domains; an annotation serves too.
    layer
        The layer that holds the counts; by default what `find_domains` read.
    **options
        Those of `parcella.pl.domains`, such as `section`, `groups`, `outline` and `crop`. `cmap` or
        `palette` is the colour map, and `vmin` and `vmax` are the ends of its scale.

    Returns
    -------
    The axes, or a list with the axes of each map, as `parcella.pl.domains` gives.

    Examples
    --------
    >>> parcella.pl.genes(adata, ["MBP", "PCP4"], denoised=True)
    """
    stored = Stored(adata, key)
    names = measures.gene_list(stored, genes)
    if denoised:
        table = parcella.denoise(adata, names, key=key)
        # A name may have several columns.
        values = {name: table[[measures.tabled_name(stored, name)]].max(axis=1) for name in names}
        maps = [Measure(name, "denoised", own.to_numpy()) for name, own in values.items()]
    else:
        maps = list(measures.expression(stored, names, layer))
    return map_measures(stored, maps, **options)


def quality(
    adata: AnnData, *, key: str = "domain", layer: str | None = None, **options: Any
) -> Any:
    """Map each spot's counts, detected genes and, if there are MT- genes, mitochondrial share.

    Parameters
    ----------
    adata
        Spots with domains.
    key
        The `obs` column with the domains; an annotation serves too.
    layer
        The layer that holds the counts; by default what `find_domains` read.
    **options
        Those of `parcella.pl.domains`, such as `section`, `groups`, `outline` and `crop`. `cmap` or
        `palette` is the colour map, and `vmin` and `vmax` are the ends of its scale.

    Returns
    -------
    The axes, or a list with the axes of each map, as `parcella.pl.domains` gives.

    Examples
    --------
    >>> parcella.pl.quality(adata, image=False)
    """
    table = biology.quality(adata, key=key, layer=layer)
    maps = [Measure(measures.QUALITY[name], "", table[name].to_numpy(float)) for name in table]
    return map_measures(Stored(adata, key), maps, **options)


def boundary(adata: AnnData, domain: str | int, *, key: str = "domain", **options: Any) -> Any:
    """Map the distance to a domain's boundary, which is negative inside the domain.

    Parameters
    ----------
    adata
        Spots with domains.
    domain
        The name of the domain.
    key
        The `obs` column with the domains; an annotation serves too.
    **options
        Those of `parcella.pl.domains`, such as `section`, `groups`, `outline` and `crop`. `cmap` or
        `palette` is the colour map, and `vmin` and `vmax` are the ends of its scale.

    Returns
    -------
    The axes, or a list with the axes of each map, as `parcella.pl.domains` gives.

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
