"""results.json: every published figure, in named tables that the benchmarks write.

Each table holds the commands that made it, and the hardware. `pages.py` turns them into the docs.
"""

import json
import os
import platform
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

#: Set PARCELLA_RESULTS to try a benchmark without changing the published figures.
FILE = Path(os.environ.get("PARCELLA_RESULTS", Path(__file__).with_name("results.json")))
#: These say where files lie and how many processes run, which changes no figure.
LOCAL_OPTIONS = re.compile(r" --(data|inputs|folder|cache|jobs|peers)[ =]('.*?'|\S+)")
VECTORS = {"AVX-512": "avx512f", "AVX2": "avx2"}


def load() -> dict[str, dict]:
    return json.loads(FILE.read_text("utf-8")) if FILE.exists() else {}


def table(name: str) -> pd.DataFrame:
    return pd.DataFrame(load()[name]["rows"])


def record(name: str, rows: pd.DataFrame, keys: Sequence[str] = (), machine: str = "") -> None:
    """Print a table and store it. With `keys`, stored rows that it does not repeat are kept."""
    rows = rows.reset_index(drop=rows.index.names == [None])
    print(name, rows.to_string(index=False, float_format="{:.3f}".format), sep="\n", flush=True)
    tables, machine = load(), machine or hardware()
    command = LOCAL_OPTIONS.sub("", shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]]))
    new = json.loads(rows.to_json(orient="records", double_precision=4))
    new = [row | {"command": f"python benchmarks/{command}"} for row in new]
    old = tables.get(name, {})
    if keys and old.get("hardware") == machine:
        new = list({tuple(row[key] for key in keys): row for row in old["rows"] + new}.values())
    tables[name] = {"hardware": machine, "rows": new}
    save(tables)


def save(tables: dict[str, dict]) -> None:
    """A row a line, so that a change to the file can be read."""
    parts = []
    for name, each in sorted(tables.items()):
        rows = ",\n".join(f"  {json.dumps(row, ensure_ascii=False)}" for row in each["rows"])
        parts.append(f'"{name}": {{"hardware": "{each["hardware"]}", "rows": [\n{rows}\n]}}')
    draft = FILE.with_suffix(f".{os.getpid()}")
    draft.write_text("{\n" + ",\n".join(parts) + "\n}\n", "utf-8")
    draft.replace(FILE)


def hardware() -> str:
    cpus = Path("/proc/cpuinfo")
    text = cpus.read_text() if cpus.exists() else ""
    named = re.search(r"model name\s*: (.+)", text)
    processor, python = named[1] if named else platform.processor(), sys.version_info
    # Virtual machines give one name to processors of several generations.
    vectors = next((f" ({name})" for name, flag in VECTORS.items() if f" {flag} " in text), "")
    return f"{os.cpu_count()} cores of {processor}{vectors}, Python {python.major}.{python.minor}"
