"""The one list of read models. Their queries import the runner, which imports this, so they are loaded on first use."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:  # the command line imports `NAMES` for its help, and must start quickly
    from projections.read_model import Embedded, Plain, ReadModel

NAMES = ("current", "history", "search")  # packages of `projections`


@cache
def read_models() -> dict[str, "ReadModel"]:
    return {name: import_module(f"projections.{name}.declaration").READ_MODEL for name in NAMES}


def plain() -> dict[str, "Plain"]:
    return {name: cast("Plain", model) for name, model in read_models().items() if not model.embeds}


def embedded() -> "Embedded":
    """There is one, as an installation has one embedding model."""
    [model] = (model for model in read_models().values() if model.embeds)
    return cast("Embedded", model)
