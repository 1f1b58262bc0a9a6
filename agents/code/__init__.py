"""The code index, the read tools on top of it, and the hints that precede any model call."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agents.code.index import CodeView, Index, Location

__all__ = ["CodeView", "Index", "Location"]


def __getattr__(name: str) -> object:
    # The journal imports `places`, and should not wait for parsers that it never uses.
    if name in __all__:
        return getattr(import_module("agents.code.index"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
