"""Run `find_domains` over sections and seeds, a process for each core, and tabulate the ARI."""

import argparse
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas as pd
from sections import DATA, Section, annotated, ari

import parcella

SEEDS = (0, 1, 2)


def parser(description: str | None, sections: list[str] | None = None) -> argparse.ArgumentParser:
    formatter = argparse.RawDescriptionHelpFormatter
    result = argparse.ArgumentParser(description=description, formatter_class=formatter)
    result.add_argument("--data", type=Path, default=DATA)
    result.add_argument("--sections", nargs="+", default=sections, help="names or tissues")
    result.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    result.add_argument("--jobs", type=int, default=os.cpu_count())
    return result


def in_parallel(work: Callable[..., Any], jobs: Iterable[tuple], processes: int) -> list[Any]:
    os.environ["OMP_NUM_THREADS"] = "1"  # for the workers, which start afresh
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        return list(pool.map(work, *zip(*jobs, strict=True)))


def trial(name: str, section: Section, seed: int, keywords: dict[str, Any]) -> dict[str, Any]:
    adata, truth, n_domains = section.load()
    keywords = {"n_domains": n_domains, "use_rep": section.use_rep} | keywords
    parcella.find_domains(adata, random_state=seed, **keywords)
    return scored(name, section, seed, truth, adata.obs["domain"])


def scored(name: str, section: Section, seed: int, truth: pd.Series, labels: object) -> dict:
    where = {"variant": name, "tissue": section.tissue, "section": section.path.stem, "seed": seed}
    return where | {"ari": ari(truth, labels)}


def compare(variants: Mapping[str, dict[str, Any]], options: argparse.Namespace) -> pd.DataFrame:
    """A row for each variant (keywords of `find_domains`), section and seed."""
    jobs = [
        (name, section, seed, keywords)
        for name, keywords in variants.items()
        for section in annotated(options.data, options.sections)
        for seed in options.seeds
    ]
    return pd.DataFrame(in_parallel(trial, jobs, options.jobs))


def named_seeds(seeds: Iterable[int]) -> str:
    return ", ".join(map(str, sorted(set(seeds))))
