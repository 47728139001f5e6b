"""Filling the templates."""

import os
import re
from dataclasses import dataclass
from typing import Any

import jinja2
from markupsafe import Markup

from evalkit import __version__
from evalkit._support.tables import printable
from evalkit.errors import InputError
from evalkit.options.inputs import PathLike
from evalkit.reporting import embedding
from evalkit.storage.disk import Disk
from evalkit.storage.files import MIB
from evalkit.storage.placing import write_file

NO_VALUE = "–"


@dataclass(frozen=True)
class Look:
    title: str | None = None
    logo: PathLike | None = None
    templates: PathLike | None = None

    def __post_init__(self) -> None:
        if self.templates is not None and not os.path.isdir(self.templates):
            raise InputError(
                f"{self.templates}: no such folder; --templates is a folder of templates"
            )


def percent(share: float | None, digits: int = 1) -> str:
    """Never rounds to 0% or 100% what is not."""
    if share is None:
        return NO_VALUE
    least = 10.0**-digits
    if 1e-9 < share * 100 < least / 2:
        return f"<{least:g}%"
    if 1e-9 < 100 - share * 100 <= least / 2:
        return f">{100 - least:g}%"
    return f"{share:.{digits}%}"


def points(change: float | None) -> str:
    """A difference between shares, in percentage points."""
    return NO_VALUE if change is None else f"{change * 100:+z.1f}".replace("-", "−")


def _visible(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def render(template: str, look: Look, **data: Any) -> str:
    built_in = jinja2.PackageLoader("evalkit_templates", ".")
    # "evalkit/base.html" is always ours, so that a user's base.html can extend it.
    loaders: list[jinja2.BaseLoader] = [jinja2.PrefixLoader({"evalkit": built_in}), built_in]
    if look.templates is not None:
        loaders.insert(1, jinja2.FileSystemLoader(look.templates, encoding="utf-8-sig"))
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_visible,
    )
    environment.filters |= {"percent": percent, "points": points, "thousands": "{:,}".format}
    logo = None if look.logo is None else embedding.logo(os.fspath(look.logo))
    try:
        return environment.get_template(template).render(
            title=look.title, logo=logo, version=__version__, **data
        )
    except Exception as error:
        if look.templates is None:
            raise
        place = (
            f"{error.filename}:{error.lineno}"
            if isinstance(error, jinja2.TemplateSyntaxError)
            else look.templates
        )
        raise InputError(f"{place}: a template failed: {error}; correct it") from error


def require_replaceable(output: PathLike) -> None:
    """A page replaces an earlier one of evalkit's without asking, but never any other file."""
    if not os.path.exists(output):
        return
    if not os.path.isfile(output):
        raise InputError(f"{output}: is not an ordinary file; give the name of a file to write")
    file = Disk().open(os.fspath(output))
    if file.size and not re.search(
        rb"Made with evalkit \d+\.\d", file.read(max(file.size - MIB, 0))
    ):
        raise InputError(
            f"{output}: exists and is no page of evalkit's, so it is not replaced; choose "
            "another name"
        )


def write_page(output: PathLike, page: str) -> None:
    require_replaceable(output)
    write_file(output, f"{page}\n<!-- Made with evalkit {__version__} -->\n")
