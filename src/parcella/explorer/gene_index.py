"""Any gene's counts at once, from a copy of the counts by gene in a temporary file."""

from concurrent.futures import Future
from dataclasses import dataclass
from tempfile import TemporaryFile, gettempdir
from threading import Lock, Thread
from typing import Any

import numpy as np
from scipy import sparse

from parcella.core.arrays import Ints
from parcella.core.errors import InputError
from parcella.report.gene_maps import GeneMaps
from parcella.report.packing import Packed

#: A block has too few spots to need wider numbers.
ENTRY = np.dtype([("spot", np.uint16), ("count", np.float32)])


@dataclass(frozen=True)
class Block:
    first_spot: int
    first_entry: int
    #: Of each gene, from `first_entry` on.
    starts: Ints


class GeneIndex:
    """It is made in the background, in one pass. Until then, whoever asks for a gene waits."""

    def __init__(self, maps: GeneMaps) -> None:
        self.maps, self.lock = maps, Lock()
        self.blocks: list[Block] = []
        self.file = TemporaryFile(prefix="parcella-")  # noqa: SIM115, closed by `close`
        #: Each spot's normalising factor.
        self.factors: Future[Packed] = Future()
        Thread(target=self._fill, daemon=True).start()

    def bundle(self, gene: int) -> dict[str, Any]:
        self.factors.result()
        spots, counts = [], []
        for block in self.blocks:
            start, stop = block.starts[gene : gene + 2].tolist()
            with self.lock:
                self.file.seek((block.first_entry + start) * ENTRY.itemsize)
                entries = np.frombuffer(self.file.read((stop - start) * ENTRY.itemsize), ENTRY)
            spots.append(entries["spot"].astype(np.int32) + block.first_spot)
            counts.append(entries["count"])
        arrays = np.concatenate(counts), np.concatenate(spots), [0, sum(map(len, spots))]
        column = sparse.csc_array(arrays, shape=(len(self.maps.rows), 1))
        return self.maps.bundle(np.array([gene]), column)

    def close(self) -> None:
        with self.lock:
            self.file.close()

    def _fill(self) -> None:
        try:
            self.factors.set_result(self._copy())
        except OSError as error:
            why = f"Gene maps need room in {gettempdir()} ({error.strerror})."
            self.factors.set_exception(InputError(f"{why} Set TMPDIR to a larger disk."))
        except Exception as error:  # raised again for whoever asks
            self.factors.set_exception(error)

    def _copy(self) -> Packed:
        totals, first_spot, first_entry = [], 0, 0
        for counts, depths in self.maps.blocks():
            entries = np.rec.fromarrays([counts.indices, counts.data], ENTRY)
            with self.lock:
                self.file.write(entries.data)
            self.blocks.append(Block(first_spot, first_entry, counts.indptr))
            first_spot, first_entry = first_spot + counts.shape[0], first_entry + counts.nnz
            totals.append(depths)
        return self.maps.factors(totals)
