"""Time, peak memory and ARI of Parcella's methods beside their peers, each in its own process.

benchmarks/install_peers                              once
python benchmarks/speed.py                            DLPFC 151674, every program
python benchmarks/speed.py --sections all --programs adaptive banksy nichepca
python benchmarks/speed.py --input FOLDER --domains 8 the whole `parcella run` against BANKSY

"Warm" is from counts in memory to labels, after a first run; "fresh" from the start of a new
process. `command` is the whole of `parcella run`. GraphST runs 20 epochs, and its training time
alone is scaled to its 600; it gets no ARI, as 20 epochs do not train it.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import results
from programs.harness import BYTES_PER_RSS_UNIT
from sections import DATA, TISSUES, annotated, ari

HERE = Path(__file__).resolve().parent
PEER_PYTHON = HERE.parent / ".peers" / "python" / "bin" / "python"
METHODS = ("adaptive", "hast", "gcast")
PEERS = ("banksy", "nichepca", "graphst")
PROGRAMS = (*METHODS, "command", *PEERS)


def launch(command: list[object], seconds: int = 0) -> tuple[float, int]:
    """Run a process to its end, and return when it started and its peak memory in bytes.

    It is stopped after the given seconds, if any.
    """
    with tempfile.TemporaryFile("w+") as log:
        started = time.time()
        limit = partial(signal.alarm, seconds)
        process = subprocess.Popen(
            list(map(str, command)), stdout=log, stderr=log, preexec_fn=limit
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status in (signal.SIGALRM, signal.SIGKILL):
            raise TimeoutError("out of time" if status == signal.SIGALRM else "out of memory")
        if status:
            log.seek(0)
            raise SystemExit(f"{command[1]} failed:\n{log.read()[-2000:]}")
    return started, usage.ru_maxrss * BYTES_PER_RSS_UNIT


def script(program: str) -> list[object]:
    """The command that runs a program, to which its jobs are appended."""
    python, name = (PEER_PYTHON, program) if program in PEERS else (sys.executable, "parcella")
    return [python, HERE / "programs" / f"run_{name}.py"]


def run(program: str, path: Path, seconds: int = 0, **job: object) -> dict:
    """One program from counts to labels."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "result.json"
        job |= {"program": program, "input": str(path), "result": str(file)}
        started, _ = launch([*script(program), json.dumps(job)], seconds)
        result, labels = json.loads(file.read_text()), np.load(file.with_suffix(".npy"))
    return {
        "program": program,
        "warm s": result["warm"],
        "fresh s": result["finished"] - started,
        "peak GB": result["peak"] / 1e9,
        "labels": labels,
    }


def run_command(method: str, path: Path, n_domains: int, seed: int) -> dict:
    """The whole `parcella run`: reading, domains, markers, figures, report and files."""
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("parcella"), "run", path, "--out"]
        options = [Path(folder) / "out", "--domains", n_domains, "--method", method, "--seed", seed]
        started, peak = launch(command + options)
        seconds = time.time() - started
    costs = {"warm s": np.nan, "fresh s": seconds, "peak GB": peak / 1e9}
    return {"program": f"parcella run --method {method}"} | costs


def on_sections(options: argparse.Namespace) -> pd.DataFrame:
    """Seconds summed over the sections, the highest peak, and the mean of the tissues' ARI."""
    names = None if options.sections == ["all"] else options.sections
    rows = []
    for section in [s for s in annotated(options.data, names) if s.use_rep is None]:
        _, truth, n_domains = section.load()
        job = {"n_domains": n_domains, "cells": TISSUES[section.tissue] == "cells"}
        for program in options.programs or PROGRAMS:
            if program == "command":
                row = run_command("adaptive", section.path, n_domains, options.seed)
                row["program"] = program
            else:
                row = run(program, section.path, seed=options.seed, repeats=options.repeats, **job)
            print(f"Timed {program} on {section.name}", file=sys.stderr)
            rows.append(row | {"tissue": section.tissue, "truth": truth})
    # A child's peak memory starts from its parent's, so scikit-learn is imported only now.
    scores = [
        np.nan if r["program"] in ("graphst", "command") else ari(r["truth"], r["labels"])
        for r in rows
    ]
    runs = pd.DataFrame(rows).assign(ARI=scores)
    by_program = runs.groupby("program", sort=False)
    table = by_program[["warm s", "fresh s"]].sum(min_count=1).join(by_program["peak GB"].max())
    return table.join(runs.groupby(["program", "tissue"])["ARI"].mean().groupby("program").mean())


def on_input(options: argparse.Namespace) -> pd.DataFrame:
    job = {"n_domains": options.domains, "seed": options.seed}
    rows = [
        run(program, options.input, cells=options.cells, repeats=0, **job)
        if program in PEERS
        else run_command(program.replace("command", "adaptive"), options.input, **job)
        for program in options.programs or ("adaptive", "banksy")
    ]
    return pd.DataFrame(rows).set_index("program")[["fresh s", "peak GB"]]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS)
    parser.add_argument("--sections", nargs="+", default=["151674"], help="names, tissues or all")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--input", type=Path, help="an .h5ad or a Space Ranger folder")
    parser.add_argument("--domains", type=int, default=7, help="with --input")
    parser.add_argument("--cells", action="store_true", help="with --input: cells, not spots")
    parser.add_argument("--repeats", type=int, default=3, help="warm runs; the median counts")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if set(options.programs or PEERS) & set(PEERS) and not PEER_PYTHON.exists():
        parser.error("the peers are not installed: run benchmarks/install_peers")

    if options.input:
        print(on_input(options).to_string(float_format="{:.2f}".format))
    else:
        table = on_sections(options).assign(sections=" ".join(options.sections))
        results.record("speed", table, ["program", "sections"])


if __name__ == "__main__":
    main()
