"""What every step stands on: arrays, matrices, shards, threads, the study and the tissue."""
