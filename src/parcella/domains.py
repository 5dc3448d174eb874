"""find_domains: the steps from counts to labels, in order."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.entries import overlaid_libraries
from parcella.adapters.intake import assemble, checked_seed, fingerprint, kept_rows, measured_values
from parcella.adapters.results import Results, plain
from parcella.adapters.spatial_data import spatial_table
from parcella.adapters.views import gather_views, report_views
from parcella.clustering.labelling import label
from parcella.clustering.number import requested_numbers
from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.core.progress import step
from parcella.core.study import Study
from parcella.core.tissue import Tissue
from parcella.core.workers import connected
from parcella.integration.joint_space import describe, joint_tissue
from parcella.methods import Embedding, Method, settings_for
from parcella.methods.base import Clusterer

if TYPE_CHECKING:
    from distributed import Client
    from spatialdata import SpatialData


def find_domains(
    adata: "AnnData | SpatialData",
    n_domains: int | Sequence[int] | None = None,
    *,
    method: str | Method = "adaptive",
    clusterer: Clusterer | None = None,
    refine: bool = True,
    key_added: str = "domain",
    layer: str | None = None,
    use_rep: str | None = None,
    spatial_key: str = "spatial",
    table_key: str | None = None,
    mask: str | None = None,
    library_key: str | None = None,
    stitch: bool = False,
    integrate: bool = True,
    image: bool | None = None,
    views: str | Sequence[str] = (),
    device: str | None = None,
    client: "Client | str | None" = None,
    random_state: int = 0,
    copy: bool = False,
) -> AnnData | None:
    """Divide one or more sections into tissue domains.

    Writes `obs["domain"]` ("1" is the largest), `obs["domain_confidence"]`, `obsm["X_domain"]`
    and `uns["domain"]`. A second call on the same data and settings reuses the embedding.

    Parameters
    ----------
    n_domains
        How many domains; None chooses. Of several numbers the first goes to `obs`, and the
        others to `obsm["domain_alternatives"]`.
    method
        `"adaptive"`, `"hast"`, `"gcast"`, or settings such as `parcella.HAST.paper()`.
    clusterer
        `"consensus"` (of mixtures), `"mixture"`, `"kmeans"`, `"kmedoids"`, `"louvain"` or
        `"leiden"`; by default the method's own.
    refine
        Whether neighbours may change a spot's label after clustering.
    layer, use_rep
        A layer to read in place of `X`, or an `obsm` key of features that are ready.
    table_key
        Which table of a SpatialData.
    mask
        A boolean `obs` column. Spots where it is False keep their rows, unlabelled.
    library_key
        The `obs` column that names the sections; by default `"section"`, if there is one.
    stitch
        The sections lie in one frame of coordinates, and are joined where they meet.
    integrate
        Whether differences between whole sections are removed.
    image, views
        Whether to use the tissue image (None: as the method sees fit), and `obsm` keys of
        further measurements, such as image features or protein.
    device
        Where networks run; by default CUDA when present.
    client
        A `distributed.Client`, or a Dask scheduler's address, whose workers take the sections.

    Examples
    --------
    >>> parcella.find_domains(adata)
    >>> parcella.find_domains(adata, [7, 5, 9], method="hast", library_key="slide")
    """
    adata, points, library_key = _table(adata, spatial_key, table_key, library_key)
    adata = adata.to_memory(copy=True) if copy else adata
    settings, seed = settings_for(method), checked_seed(random_state)
    clustering = replace(
        settings,
        clusterer=clusterer or settings.clusterer,
        refinement=settings.refinement if refine else "none",
    )
    rows, sections = kept_rows(adata, mask), inputs.sections(adata, library_key)
    numbers = requested_numbers(n_domains, len(rows))
    values = measured_values(adata, layer, use_rep)
    unmoved = inputs.unmoved_key(adata, spatial_key, stitch)
    in_image = points if unmoved == spatial_key else inputs.coordinates(adata, unmoved)
    further, reasons, encoded = gather_views(
        adata, settings, image, views, sections, in_image, seed, device
    )
    params = {
        "method": settings.name,
        "settings": settings,
        "n_domains_chosen": not numbers,
        "clusterer": clustering.clusterer,
        "refine": clustering.refinement != "none",
        "layer": layer,
        "use_rep": use_rep,
        "spatial_key": spatial_key,
        "mask": mask,
        "library_key": library_key,
        "stitch": stitch,
        "integrate": integrate,
        "random_state": seed,
    }
    with connected(client) as cluster:
        study = assemble(values, points, sections, further, rows, stitch=stitch, cluster=cluster)
        results = Results(adata, key_added, study)
        digest = fingerprint(study, plain(settings), integrate, seed, device)
        tissue, embedding = results.recall(digest) or _embed(
            study, settings, integrate, seed, device
        )
        labellings, evidence = label(embedding.values, tissue, numbers, clustering, seed)
        record = {
            "params": params | {"n_domains": next(iter(labellings))},
            "evidence": evidence,
            "views": report_views(reasons, unused=further.keys() - tissue.views.keys()),
            "fingerprint": digest,
            "description": f"{describe(tissue, settings.features)} {settings.describe()}",
        }
        results.write(tissue, embedding, labellings, record)
    if encoded:
        encoded.store(adata)
    if spatial_key not in adata.obsm:
        adata.obsm[spatial_key] = points
    return adata if copy else None


def _table(
    data: "AnnData | SpatialData", spatial_key: str, table_key: str | None, library_key: str | None
) -> tuple[AnnData, Floats, str | None]:
    """The AnnData, its coordinates, and the column that names its sections."""
    if isinstance(data, AnnData):
        adata, points, region_key = data, inputs.coordinates(data, spatial_key), None
    elif hasattr(data, "tables"):
        adata, points, region_key = spatial_table(data, table_key)
    else:
        raise InputError(f"Expected an AnnData or a SpatialData, not {type(data).__name__}.")
    return adata, points, library_key or region_key or overlaid_libraries(adata, points)


def _embed(
    study: Study, method: Method, integrate: bool, seed: int, device: str | None
) -> tuple[Tissue, Embedding]:
    with step("Preparing features"):
        tissue = joint_tissue(study, method, integrate=integrate)
    with step("Embedding"):
        return tissue, method.embed(tissue, seed=seed, device=device)
