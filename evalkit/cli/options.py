"""The command's options, made from the functions' keywords."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from evalkit._support.keywords import TEXT, Kind, Option, as_is, assignments, declared, flags_of
from evalkit.options.inputs import FORMAT, InputOptions
from evalkit.options.rules import RuleOptions

F = TypeVar("F", bound=Callable[..., Any])

SOURCE = click.Path(readable=False, allow_dash=True)
HEADINGS = {"Scoring options": RuleOptions, "Input options": InputOptions}


class Listed(click.Option):
    """An option that the help lists under a heading."""

    def __init__(self, *arguments: Any, heading: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.heading = heading


def together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def options_of(group: Any) -> Callable[[F], F]:
    """A function's keywords, less those that are for Python alone."""
    options = [(name, each) for name, each in declared(group).items() if each.help]
    return together(*(option(name, each) for name, each in options))


def option(name: str, declaration: Option, **settings: Any) -> Callable[[F], F]:
    kind = declaration.kind

    def convert(_context: click.Context, _option: click.Parameter, text: Any) -> Any:
        try:
            return None if text in (None, ()) else kind.accept(kind.parse(text))
        except (ValueError, TypeError, ArithmeticError):
            raise click.BadParameter(f"it must be {kind.wanted}") from None

    if kind.words == 0:
        settings |= {"is_flag": True, "default": None}
    elif kind.choices:
        settings |= {"type": click.Choice(kind.choices), "multiple": kind.repeated}
    else:
        metavar = declaration.metavar or kind.metavar
        settings |= {
            "metavar": metavar,
            "multiple": kind.repeated,
            "nargs": kind.words,
            "callback": convert,
        }
        if metavar == FORMAT.metavar:
            settings["shell_complete"] = _format_names
        elif kind.is_path:
            settings["type"] = SOURCE
        if kind.alone:
            settings |= {"is_flag": False, "flag_value": kind.alone}
    heading = next((h for h, group in HEADINGS.items() if name in group.__annotations__), "Options")
    settings.setdefault("heading", heading)
    return click.option(
        *flags_of(name, declaration), name, cls=Listed, help=declaration.help, **settings
    )


def _rules(texts: Iterable[str]) -> dict[str, Any]:
    words = {"true": True, "false": False, "none": None}
    known, rules = declared(RuleOptions), dict[str, Any]()
    for stated, text in assignments(texts).items():
        name = stated.replace("-", "_")
        if name not in known:
            raise click.BadParameter(f"there is no rule {name}; use one of {', '.join(known)}")
        kind = known[name].kind
        is_word = text.lower() in words and (kind.words == 0 or known[name].default is None)
        rules[name] = (
            words[text.lower()] if is_word else kind.parse([text] if kind.repeated else text)
        )
    return rules


def _format_names(_context: click.Context, _option: click.Parameter, start: str) -> list[str]:
    from evalkit.adapters.registry import formats

    return [format.name for format in formats() if format.name.startswith(start)]


def _protocol_names(_context: click.Context, _option: click.Parameter, start: str) -> list[str]:
    from evalkit.evaluation.protocols import PROTOCOLS

    return [name for name in PROTOCOLS if name.startswith(start)]


protocol_option = option(
    "protocol",
    Option(
        TEXT,
        "voc (the default), voc07, voc12, coco, ultralytics, ultralytics-old, lvis, openimages "
        "or dota.",
        metavar="NAME",
    ),
    heading="Scoring options",
    shell_complete=_protocol_names,
)
rule_option = option(
    "rules",
    Option(
        Kind(
            "a rule and its value, such as difficult=counted",
            as_is,
            _rules,
            "NAME=VALUE",
            repeated=True,
        ),
        "Change one rule, as in interpolation=11-point.",
        flags="--rule",
    ),
    heading="Scoring options",
)


def scoring(group: Any) -> Callable[[F], F]:
    return together(protocol_option, options_of(group), rule_option)


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
output_options = together(
    json_option,
    click.option("--csv", "as_csv", is_flag=True, help="Print a table as CSV."),
    click.option("--markdown", "as_markdown", is_flag=True, help="Print a table as Markdown."),
    click.option("--table", metavar="NAME", help="Which table to print; by default, the classes."),
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set, so that each default stands once, in the function."""
    rules = options.pop("rules", None) or {}
    return {
        name: value for name, value in options.items() if value is not None and value != ()
    } | rules
