"""The registry of formats, and a module for each.

Helper processes import the parsers in here, so this file imports nothing heavy.
"""

import sys
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evalkit.formats.base import Format


class _Callable(ModuleType):
    """Each command has a function of its name, and `evalkit.formats` is also this package."""

    def __call__(self) -> "tuple[Format, ...]":
        from evalkit.formats.registry import registered

        return registered()


sys.modules[__name__].__class__ = _Callable
