"""Lets a command take its options in groups: a dataclass for each panel of `--help`."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Annotated, Any, get_args

import typer


def option(name: str, metavar: str | None, text: str, **more: Any) -> dict[str, Any]:
    """What annotates a field of a group, or an option of the command itself."""
    return {"name": name, "metavar": metavar, "help": text, **more}


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter, and hand the command the dataclasses."""
    flat, groups = [], {}
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            group = groups[name] = command.__annotations__[name]
            members = inspect.signature(group).parameters.values()
            flat += [_for_typer(member, group.title) for member in members]
        else:
            flat.append(_for_typer(parameter, None))

    @wraps(command)
    def with_groups(**given: Any) -> None:
        filled = {
            name: group(**{field.name: given.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**given, **filled)

    with_groups.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    with_groups.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return with_groups


def _for_typer(parameter: inspect.Parameter, panel: str | None) -> inspect.Parameter:
    kind, described = get_args(parameter.annotation)
    if isinstance(described, dict):
        keywords = dict(described)
        if kind in (bool, bool | None):
            keywords["metavar"] = " "  # else Typer prints <bool>, as if a flag took a value
        described = typer.Option(keywords.pop("name"), rich_help_panel=panel, **keywords)
    return parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=Annotated[kind, described])
