"""find_domains: the steps from counts to labels, in order."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from anndata import AnnData

from parcella.adapters.intake import take_in
from parcella.adapters.results import Results
from parcella.adapters.schema import Keys, Params, Record, Source, plain
from parcella.clustering.labelling import label
from parcella.clustering.number import requested_numbers
from parcella.core.errors import checked_seed
from parcella.core.progress import step
from parcella.core.study import Study
from parcella.core.threads import alone
from parcella.core.tissue import Tissue
from parcella.core.workers import connected
from parcella.integration.joint_space import joint_tissue
from parcella.integration.serial.stacking import stacked
from parcella.integration.statements import describe, on_batches, on_transform
from parcella.io.guides.guide_parts import read_guide
from parcella.methods import METHODS, Embedding, Method, settings_for
from parcella.methods.base import Clusterer

if TYPE_CHECKING:
    from distributed import Client
    from spatialdata import SpatialData


def find_domains(
    adata: "AnnData | SpatialData",
    n_domains: int | Sequence[int] | None = None,
    *,
    guide: Any = None,
    method: str | Method = "adaptive",
    clusterer: Clusterer | None = None,
    refine: bool = True,
    key_added: str = "domain",
    layer: str | None = None,
    use_rep: str | None = None,
    values: str | None = None,
    spatial_key: str = "spatial",
    table_key: str | None = None,
    mask: str | None = None,
    library_key: str | None = None,
    batch_key: str | None = None,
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

    A second call on the same data and settings reuses the embedding, and only clusters again.

    Parameters
    ----------
    adata
        Spots or cells with their coordinates: an AnnData or a SpatialData.
    n_domains
        How many domains. None chooses the number, and adds a coarser and a finer level. Of several
        numbers the first gives the domains, and the others give levels that merge or split them.
    guide
        Examples of the domains, whose names they then bear: an `obs` column that is mostly
        missing, a table or file of spot ids and labels, QuPath's GeoJSON, a dict or table of marker
        genes, a dict of each section's file, or a list of these. See "Guided domains".
    method
        `"adaptive"`, `"hast"`, `"gcast"`, or settings such as `parcella.HAST.paper()`.
    clusterer
        `"consensus"` (of mixtures), `"mixture"`, `"kmeans"`, `"kmedoids"`, `"louvain"` or
        `"leiden"`; by default the method's own.
    refine
        Whether a spot's label may still change after clustering, in view of its neighbours.
    key_added
        The name under which the results are stored, in place of `"domain"`.
    layer
        A layer to read in place of `X`.
    use_rep
        What to use in place of the counts: an `obsm` key of features that are ready, or an `obs`
        column of labels, such as cell types.
    values
        What `X` or the layer holds: `"counts"` (or other linear values, such as intensities),
        `"log1p"`, `"log2"`, `"log10"` or `"scaled"`. By default Parcella judges by the values,
        undoes a logarithm only where they prove one, and says what it decided.
    spatial_key
        The `obsm` key of the coordinates, in two or three dimensions.
    table_key
        Which table of a SpatialData.
    mask
        A boolean `obs` column. Spots where it is False keep their rows, unlabelled.
    library_key
        The `obs` column that names the sections; by default `"section"`. Sections that lie on top
        of each other are found without it. An empty name reads all spots as one section.
    batch_key
        The `obs` column that says which sections share a batch. Those are never corrected against
        each other. By default it is a sample sheet's column "batch", or each section is a batch.
    stitch
        The sections lie in one frame of coordinates, and are joined where they meet or lie above
        each other. After `parcella.align`, `spatial_key="spatial_3d"` is enough.
    integrate
        Whether technical differences between batches are removed.
    image
        Whether to use the tissue image. None leaves that to the method.
    views
        The `obsm` keys of further measurements, such as image features or protein.
    device
        Where networks run; by default CUDA when present.
    client
        A `distributed.Client`, or a Dask scheduler's address, whose workers take the sections.
    random_state
        The seed. The same input and seed give the same labels.
    copy
        Whether to return a labelled copy and leave `adata` as it is.

    Returns
    -------
    The copy if `copy` is true, else None. It stores `obs["domain"]` ("1" is the largest),
    `obs["domain_confidence"]`, a column such as `obs["domain_12"]` for each further level, the
    embedding in `obsm["X_domain"]`, and in `uns["domain"]` the settings and all that was inferred.

    Examples
    --------
    >>> parcella.find_domains(adata)
    >>> parcella.find_domains(adata, [7, 5, 9], method="hast", library_key="slide")
    """
    source = Source(
        layer=layer,
        use_rep=use_rep,
        values=values,
        spatial_key=spatial_key,
        mask=mask,
        library_key=library_key,
        batch_key=batch_key,
        stitch=stitch,
    )
    settings, seed = settings_for(method), checked_seed(random_state)
    clustering = settings.with_clustering(clusterer, refine)
    # The code of a user's own method may have changed since it last ran, so it always runs.
    recipe = [settings.name, plain(settings), integrate, seed, device]
    reusable = type(settings) in METHODS.values()
    with connected(client) as cluster:
        intake = take_in(adata, source, table_key=table_key, copy=copy, cluster=cluster)
        numbers = requested_numbers(n_domains, len(intake.study.rows))
        given = None if guide is None else read_guide(guide, intake)
        intake = intake.with_views(settings, image, views, seed, device)
        results = Results(intake, Keys.of(key_added), recipe if reusable else None)
        tissue, embedding = results.recall() or _embed(
            intake.study, settings, integrate, seed, device
        )
        params = Params(
            method=settings.name,
            settings=plain(_suited(settings, tissue)),
            n_domains_chosen=not numbers,
            clusterer=clustering.clusterer,
            refine=clustering.refinement != "none",
            integrate=integrate,
            random_state=seed,
        )
        description = f"{describe(tissue)} {settings.describe()}"
        inferred = on_transform(tissue, settings.features) + on_batches(
            tissue, intake.source.batch_key
        )
        record = Record(params=params, description=description, inferred=inferred)
        if given is None:
            labellings, evidence = alone(label, embedding.values, tissue, numbers, clustering, seed)
            results.write(tissue, embedding, labellings, replace(record, evidence=evidence))
        else:
            alone(given.write, results, tissue, embedding, numbers, record)
    return intake.adata if copy else None


def _embed(
    study: Study, method: Method, integrate: bool, seed: int, device: str | None
) -> tuple[Tissue, Embedding]:
    with step("Preparing features"):
        tissue = stacked(alone(partial(joint_tissue, integrate=integrate), study, method), study)
    with step("Embedding"):
        return tissue, _suited(method, tissue).embed(tissue, seed=seed, device=device)


def _suited(method: Method, tissue: Tissue) -> Method:
    """With the choices that were left to the data filled in."""
    return replace(method, features=tissue.settings or method.features)
