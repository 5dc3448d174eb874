import pandas as pd
import pytest

import parcella
from parcella.adapters.matrices import is_on_disk


@pytest.fixture(autouse=True)
def _every_layout_streams_alike(monkeypatch):
    """Whatever a test here reads is also streamed, in tiny batches, and must come out the same."""
    read = parcella.read

    def read_twice(*paths, **options):
        loaded = read(*paths, **options)
        with monkeypatch.context() as tiny:
            tiny.setattr("parcella.adapters.regrouping.BATCH_VALUES", 64)
            tiny.setattr("parcella.adapters.regrouping.MARK_EVERY", 8)
            tiny.setattr("parcella.io.platforms.matrix_market.PIECE_BYTES", 400)
            tiny.setattr("parcella.io.platforms.gef.BLOCK_CELLS", 3)
            streamed = read(*paths, **options, stream=True)
        values = streamed.X.compute() if is_on_disk(streamed.X) else streamed.X
        assert (values != loaded.X).nnz == 0
        pd.testing.assert_frame_equal(streamed.obs, loaded.obs)
        assert streamed.obsm["spatial"] == pytest.approx(loaded.obsm["spatial"])
        return loaded

    monkeypatch.setattr(parcella, "read", read_twice)
