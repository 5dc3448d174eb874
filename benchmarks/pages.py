"""Write docs/benchmarks.md, docs/ablations.md and the README's figures from results.json.

python benchmarks/pages.py

The words are in benchmarks/templates. A table that has not been measured is left out.
"""

import re
from collections import defaultdict
from pathlib import Path

import jinja2
import pandas as pd
import results
import summaries

ROOT = Path(__file__).resolve().parents[1]
README_BLOCK = re.compile(r"(?<=pages.py -->\n).*(?=<!-- end of figures)", re.DOTALL)


def number(value: float, decimals: int | None = None) -> str:
    """Whole numbers and large ones without decimals, and others with as many as mean something."""
    if decimals is None:
        decimals = 0 if abs(value) >= 20 else 1 if abs(value) >= 2 else 2
    return f"{round(value, decimals) + 0:,.{decimals}f}".replace("-", "−")


def markdown(table: pd.DataFrame, decimals: int | None = None) -> str:
    """A Markdown table, with the index as its first columns if that has a name."""
    table = table.reset_index(drop=table.index.names == [None])
    table = table.drop(columns="command", errors="ignore")
    for name, column in table.select_dtypes(float).items():
        if (column.dropna() % 1 == 0).all() and column.max() > 1:
            table[name] = column.astype("Int64")

    def cell(value: object) -> str:
        if pd.isna(value):
            return ""
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, int):
            return number(value, 0)
        if isinstance(value, float):
            return number(value, decimals)
        return summaries.NAMES.get(value, str(value))

    headings = [name[0].upper() + name[1:] for name in map(cell, table.columns)]
    rows = [headings, ["---"] * table.shape[1], *table.astype(object).to_numpy()]
    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in rows)


def source(*wanted: str) -> str:
    """The commands and machines behind some tables. "name_" stands for all that begin so."""
    prefixes = tuple(name for name in wanted if name.endswith("_"))
    by_machine = defaultdict(list)
    for name, stored in results.load().items():
        if name in wanted or name.startswith(prefixes):
            by_machine[stored["hardware"]] += [row["command"] for row in stored["rows"]]
    parts = (
        "\n".join([f"# {machine}", *dict.fromkeys(ran)]) for machine, ran in by_machine.items()
    )
    return "\n".join(["```sh", *parts, "```"])


def pages() -> dict[Path, str]:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    spacing = {"trim_blocks": True, "lstrip_blocks": True, "keep_trailing_newline": True}
    jinja = jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined, **spacing)
    jinja.filters |= {"markdown": markdown, "number": number}
    stored = results.load()
    jinja.globals |= {"measured": stored, "table": results.table, "source": source}
    jinja.globals |= {"summary": summaries}

    def filled(name: str) -> str:
        return re.sub(r"\n{3,}", "\n\n", jinja.get_template(name).render()).strip() + "\n"

    readme = (ROOT / "README.md").read_text("utf-8")
    return {ROOT / "docs" / name: filled(name) for name in ("benchmarks.md", "ablations.md")} | {
        ROOT / "README.md": README_BLOCK.sub(lambda _: filled("readme.md"), readme)
    }


def draw_scale(path: Path) -> None:
    from matplotlib.figure import Figure

    table = results.table("scale").query("input == 'cells'").sort_values("spots")
    figure = Figure((9, 3.6), layout="constrained")
    quantities = {"s": "Seconds", "peak GB": "Peak memory, GB"}
    for axes, (column, label) in zip(figure.subplots(1, 2), quantities.items(), strict=True):
        for program, runs in table.groupby("program"):
            axes.loglog(runs["spots"], runs[column], "o-", ms=4, label=summaries.NAMES[program])
        axes.set(xlabel="Cells", ylabel=label)
        axes.grid(alpha=0.3)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_minor_formatter(lambda x, _: f"{x:g}" * (f"{x:e}"[0] in "25"))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, "utf-8")
    if "scale" in results.load():
        draw_scale(ROOT / "docs" / "images" / "scale.png")
