"""Maps of the tissue, one panel for each section."""

from collections.abc import Sequence
from typing import Any

from anndata import AnnData

import parcella
from parcella import biology
from parcella.adapters.stored import Stored
from parcella.core.errors import InputError
from parcella.pl import measures
from parcella.pl.atlas import Atlas, map_measures
from parcella.pl.measures import Measure
from parcella.pl.scenes import domain_title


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
    adata
        Spots with domains.
    key
        The `obs` column with the domains; an annotation serves too.
    section
        The one section to draw; by default all.
    image
        Whether to draw over the tissue image, where there is one.
    size
        A factor on the spots' diameter. Smaller spots show more of the image.
    ax
        Axes to draw on, one for each panel; by default those of a new figure.

    Returns
    -------
    The axes or, for several sections, a list with the axes of each. Beyond 64 panels the sections
    are drawn together as one picture, so the list repeats the axes that they share.

    Examples
    --------
    >>> parcella.pl.domains(adata).figure.savefig("domains.pdf")
    """
    return Atlas(Stored(adata, key), 1, section=section, image=image, size=size, ax=ax).domains()


def confidence(adata: AnnData, *, key: str = "domain", **options: Any) -> Any:
    """Map how sure each spot's domain is, from 0 to 1.

    Parameters
    ----------
    adata
        Spots with domains.
    key
        The `obs` column with the domains that `find_domains` found.
    **options
        `section`, `image`, `size` and `ax`, as in `parcella.pl.domains`.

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
        `section`, `image`, `size` and `ax`, as in `parcella.pl.domains`.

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
        `section`, `image`, `size` and `ax`, as in `parcella.pl.domains`.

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
        `section`, `image`, `size` and `ax`, as in `parcella.pl.domains`.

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
