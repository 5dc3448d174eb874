"""Every layout that is read. A new one is a module of its own and a line here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from anndata import AnnData

from parcella.io.files import ends_in, plain_name
from parcella.io.platforms import (
    baysor,
    cosmx,
    gef,
    gem,
    merscope,
    proseg,
    visium,
    visium_hd,
    xenium,
)
from parcella.io.stores import annotated

#: The layouts of several files. The first whose counts and positions are both there wins.
PLATFORMS = [
    xenium.PLATFORM,
    visium_hd.PLATFORM,
    visium.PLATFORM,
    xenium.FLAT,
    merscope.PLATFORM,
    cosmx.PLATFORM,
    proseg.PLATFORM,
    baysor.PLATFORM,
]
#: The layouts of one file. A folder gives all of its files of the first kind that it has.
STEREOSEQ_SUFFIXES = ".gem", ".gef"
SUFFIXES = [STEREOSEQ_SUFFIXES, (".h5ad",)]
#: R saves anything under these, so in a folder they count only if nothing else is there.
R_SUFFIXES = ".rds", ".rda", ".rdata"


@dataclass(frozen=True)
class Options:
    """The choices that some formats offer."""

    bin_size: int | str | None = None
    table_key: str | None = None
    spatial_key: str = "spatial"


@dataclass(frozen=True)
class Found:
    """A section that was recognised and is not yet read. A store's `read` takes an `opener`."""

    name: str
    path: Path
    read: Callable[..., AnnData]
    is_store: bool = False


def whole_section(path: Path, options: Options) -> Found | None:
    """The reader of a file or store that holds counts and positions alike."""
    found = partial(Found, stem(path), path)
    if annotated.is_zarr(path) or ends_in(path, ".h5ad"):
        read = partial(annotated.read_store, path, options.table_key, options.spatial_key)
        return found(read, is_store=True)
    if path.is_dir():
        return None
    if ends_in(path, *R_SUFFIXES):
        from parcella.io.stores.r_objects import read_object  # rdata is slow to import

        return found(partial(read_object, path, options.table_key, bool(options.spatial_key)))
    if ends_in(path, ".gef"):
        return found(partial(gef.read_gef, path, options.bin_size))
    if gem.is_gem(path):
        return found(partial(gem.read_gem, path, options.bin_size))
    return None


def stem(path: Path) -> str:
    name = path.resolve().name
    return Path(name[: len(plain_name(name))]).stem
