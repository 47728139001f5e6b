"""Keyword options that are declared once: for the type checker, for checking, and for the command.

A group of options is a TypedDict whose values are `Annotated[type, Option(...)]`.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from math import inf, isfinite
from numbers import Integral, Real
from types import SimpleNamespace
from typing import Any, NamedTuple, ParamSpec, TypeVar

from evalkit.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")


class Kind(NamedTuple):
    """A sort of value. Both functions raise ValueError or TypeError on one that is not."""

    wanted: str  # completes "it must be ..."
    accept: Callable[[Any], Any]  # a Python value, into its one form
    parse: Callable[[Any], Any] = str  # the command line's text, or its texts if it has several
    metavar: str = ""
    repeated: bool = False
    words: int = 1  # after the flag
    choices: tuple[Any, ...] = ()
    is_path: bool = False
    alone: str = ""  # what the flag stands for with no word after it


class Option(NamedTuple):
    kind: Kind
    help: str = ""  # an option without help is for Python alone
    default: Any = None
    flags: str = ""  # separated by spaces; by default the name, with dashes
    metavar: str = ""


def declared(group: Any) -> dict[str, Option]:
    return {name: hint.__metadata__[0] for name, hint in group.__annotations__.items()}


def flags_of(name: str, option: Option) -> list[str]:
    return option.flags.split() or ["--" + name.replace("_", "-")]


def among(group: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name in group.__annotations__}


def accepted(group: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """The given options, each checked and in its one form."""
    options, values = declared(group), {}
    for name, value in given.items():
        if name not in options:
            raise InputError(_unknown(name, options))
        kind = options[name].kind
        try:
            is_unset = value is None and options[name].default is None
            values[name] = None if is_unset else kind.accept(value)
        except (ValueError, TypeError):
            raise InputError(f"{name} is {value!r:.80}; it must be {kind.wanted}") from None
    return values


def settings(group: Any, given: Mapping[str, Any]) -> SimpleNamespace:
    """Every option of the group as an attribute, with its default where it was not given."""
    defaults = {name: option.default for name, option in declared(group).items()}
    return SimpleNamespace(**defaults | accepted(group, given))


def _unknown(name: str, options: Mapping[str, Option]) -> str:
    from difflib import get_close_matches

    keyword_of = {
        flag.lstrip("-").replace("-", "_"): keyword
        for keyword, option in options.items()
        for flag in (*flags_of(keyword, option), keyword)
    }
    meant = get_close_matches(name, keyword_of, 1, 0.7)
    guess = f"; did you mean {keyword_of[meant[0]]}?" if meant else "."
    return f"there is no option {name!r} here{guess} The options are {', '.join(options)}"


def with_call_explained(function: Callable[P, R]) -> Callable[P, R]:
    """A call that does not fit the signature is bad input, like a misspelt option."""

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        try:
            return function(*arguments, **keywords)
        except TypeError as error:
            if error.__traceback__ is None or error.__traceback__.tb_next:  # from inside it
                raise
            code = function.__code__
            names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
            raise InputError(f"{error}; its arguments are {', '.join(names)}") from None

    return call


def instance_of(*types: Any) -> Callable[[Any], Any]:
    def accept(value: Any) -> Any:
        if not isinstance(value, types):
            raise TypeError
        return value

    return accept


def as_is(value: Any) -> Any:
    return value


def one_or_many(value: Any) -> tuple[Any, ...]:
    """A string is one value, never a list of letters."""
    is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return tuple(value) if is_many else (value,)


def one_of(*choices: Any) -> Kind:
    def accept(value: Any) -> Any:
        return choices[choices.index(value)]

    return Kind(f"one of {', '.join(map(str, choices)).lower()}", accept, as_is, choices=choices)


def any_of(*choices: str) -> Kind:
    single = one_of(*choices)
    return single._replace(
        accept=lambda value: frozenset(map(single.accept, one_or_many(value))), repeated=True
    )


def number(wanted: str, low: float = -inf, high: float = inf) -> Kind:
    def accept(value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, Real):
            raise TypeError
        if not (isfinite(value) and low <= float(value) <= high):
            raise ValueError
        return float(value)

    return Kind(wanted, accept, float, "X")


def whole_number(wanted: str, low: float = -inf) -> Kind:
    def accept(value: Any) -> int:
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < low:
            raise ValueError
        return int(value)

    return Kind(wanted, accept, int, "N")


def assignments(texts: Iterable[str]) -> dict[str, str]:
    pairs = [text.rpartition("=") for text in texts]
    if not all(name for name, _, _ in pairs):
        raise ValueError
    return {name: value for name, _, value in pairs}


def _name(value: Any) -> str:
    return str(instance_of(str, Integral)(value))


def _renamings(value: Any) -> dict[str, str]:
    is_text = all(isinstance(each, str) for each in one_or_many(value))
    pairs = assignments(one_or_many(value)) if is_text and not isinstance(value, Mapping) else value
    return {_name(old): _name(new) for old, new in dict(pairs).items()}


FLAG = one_of(False, True)._replace(wanted="True or False", words=0, choices=())
TEXT = Kind("text", _name, metavar="TEXT")
PATH = Kind("a path", instance_of(str, os.PathLike), metavar="PATH", is_path=True)
NUMBER = number("an ordinary number")
FRACTION = number("a fraction from 0 to 1, such as 0.5", 0, 1)
INTEGER = whole_number("a whole number")
COUNT = whole_number("a whole number from 0", 0)
NAMES = Kind(
    "a name or a list of names",
    lambda value: tuple(map(_name, one_or_many(value))),
    as_is,
    "NAME",
    repeated=True,
)
RENAMINGS = Kind(
    "old names with their new ones, such as automobile=car",
    _renamings,
    assignments,
    "OLD=NEW",
    repeated=True,
)
