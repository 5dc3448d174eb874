"""Every public name says what it takes and what it gives."""

import dataclasses
import inspect
import re
from pathlib import Path

import pytest

import parcella


def public():
    modules = [getattr(parcella, name) for name in parcella.__all__]
    for module in parcella, *filter(inspect.ismodule, modules):
        for name in module.__all__:
            member = getattr(module, name)
            if inspect.isclass(member) and not issubclass(member, Exception):
                yield pytest.param(member, id=name)
                for inner, method in inspect.getmembers(member, inspect.isroutine):
                    if inner in ("paper", "save", "predict", "from_result"):
                        yield pytest.param(method, id=f"{name}.{inner}")
            elif inspect.isfunction(member):
                yield pytest.param(member, id=f"{module.__name__}.{name}")


def parts(docstring):
    """The text under each heading."""
    _, *split = re.split(r"^(\w+)\n-{3,}\n", inspect.cleandoc(docstring or ""), flags=re.MULTILINE)
    return dict(zip(split[::2], split[1::2], strict=True))


def explained(docstring):
    """The parameters that stand on a line with indented text below it."""
    lines = re.findall(r"^(\S.*)\n +\S", parts(docstring).get("Parameters", ""), re.MULTILINE)
    return {name.strip(" *") for line in lines for name in line.split(",")}


@pytest.mark.parametrize("member", list(public()))
def test_every_parameter_and_result_is_documented(member):
    if dataclasses.is_dataclass(member):
        documented = set().union(*(explained(base.__doc__) for base in member.__mro__))
    else:
        documented = explained(member.__doc__)
        assert parts(member.__doc__).get("Returns", "").strip()
        assert ">>>" in parts(member.__doc__).get("Examples", "")
    assert documented == set(inspect.signature(member).parameters) - {"self"}


def test_every_module_that_the_manual_names_exists():
    root = Path(__file__).parents[1]
    folders = [root / name for name in ("src", "tests", "benchmarks", "docs")]
    files = [file.as_posix() for folder in folders for file in folder.rglob("*.py")]
    pages = "".join(page.read_text("utf-8") for page in (root / "docs").glob("*.md"))
    named = set(re.findall(r"`([a-z_/]+\.py)`", pages))
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []
