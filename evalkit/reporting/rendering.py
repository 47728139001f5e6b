"""Filling the templates."""

import os
import re
import traceback
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jinja2
from markupsafe import Markup

from evalkit import __version__
from evalkit._support.tables import printable
from evalkit.errors import InputError
from evalkit.evaluation.result import reaches
from evalkit.options.inputs import PathLike
from evalkit.reporting.labels import told_apart
from evalkit.reporting.logos import logo
from evalkit.storage.disk import Disk
from evalkit.storage.files import MIB
from evalkit.storage.placing import write_file

NO_VALUE = "–"
_IMPORT = re.compile(r'^import [^;]*"\./([\w.-]+)";\n', re.MULTILINE)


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


def percent(share: float | None, digits: int = 1, floors: Iterable[float] = ()) -> str:
    """Never rounds to 0% or 100% what is not, nor up to one of `floors` what falls short of it."""
    if share is None:
        return NO_VALUE
    least = 10.0**-digits
    if 1e-9 < share * 100 < least / 2:
        return f"<{least:g}%"
    if 1e-9 < 100 - share * 100 <= least / 2:
        return f">{100 - least:g}%"
    missed = [floor for floor in floors if not reaches(share, floor)]
    while digits < 10 and any(reaches(round(share, digits + 2), floor) for floor in missed):
        digits += 1
    return f"{share:.{digits}%}"


def rate(share: float | None, floors: Iterable[float] = ()) -> str:
    """A precision or recall, for a reader who has a round figure in mind."""
    return percent(share, 1, [*floors, round(share or 0, 2)])


def score_text(score: float | None) -> str:
    """Two decimals, and more where scores crowd near 0 or 1."""
    if score is None:
        return NO_VALUE
    digits = 3 if 0.9 < score < 1 else 2
    while digits < 6 and 0 < score < 1 and round(score, digits) in (0, 1):
        digits += 1
    return f"{score:.{digits}f}"


def points(change: float | None) -> str:
    """A difference between shares, in percentage points."""
    return NO_VALUE if change is None else f"{change * 100:+z.1f}".replace("-", "−")


def _visible(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


class Renderer:
    def __init__(self, look: Look, floors: Sequence[float] = ()) -> None:
        """No figure is rounded up to one of `floors`."""
        built_in = jinja2.PackageLoader("evalkit_templates", ".")
        # "evalkit/base.html" is always ours, so that a user's base.html can extend it.
        loaders: list[jinja2.BaseLoader] = [jinja2.PrefixLoader({"evalkit": built_in}), built_in]
        if look.templates is not None:
            loaders.insert(1, jinja2.FileSystemLoader(look.templates, encoding="utf-8-sig"))
        self._look, self._loader = look, jinja2.ChoiceLoader(loaders)
        self._environment = jinja2.Environment(
            loader=self._loader,
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            finalize=_visible,
        )
        self._environment.filters |= {
            "percent": partial(percent, floors=floors),
            "rate": partial(rate, floors=floors),
            "told_apart": told_apart,
            "numbered": enumerate,
            "points": points,
            "score": score_text,
            "thousands": "{:,}".format,
        }
        self._environment.globals |= {
            "title": look.title,
            "logo": None if look.logo is None else logo(os.fspath(look.logo)),
            "version": __version__,
            "verbatim": self._verbatim,
            "script": self._script,
        }

    def render(self, template: str, **data: Any) -> str:
        try:
            return self._environment.get_template(template).render(**data)
        except Exception as error:
            if self._look.templates is None:
                raise
            place = _place_of(error, self._look.templates)
            raise InputError(f"{place}: a template failed: {error}; correct it") from error

    def _verbatim(self, name: str) -> Markup:
        """A file that is no template, or nothing if there is none."""
        try:
            return Markup(self._loader.get_source(self._environment, name)[0])
        except jinja2.TemplateNotFound:
            return Markup()

    def _script(self, entry: str) -> Markup:
        """A module after all that it imports, as one script, since the page can fetch nothing."""
        modules: dict[str, str] = {}

        def gather(name: str) -> None:
            source = str(self._verbatim(f"scripts/{name}"))
            for imported in _IMPORT.findall(source):
                gather(imported)
            modules.setdefault(name, re.sub(r"(?m)^export ", "", _IMPORT.sub("", source)))

        gather(entry)
        return Markup("\n".join(modules.values()))


def _place_of(error: Exception, templates: PathLike) -> str:
    """jinja2 puts the templates' own lines in the traceback."""
    folder = os.path.join(os.path.abspath(templates), "")
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if os.path.abspath(frame.filename).startswith(folder)]
    in_templates = [frame for frame in theirs if not frame.filename.endswith(".py")]
    return (
        f"{in_templates[-1].filename}:{in_templates[-1].lineno}" if in_templates else str(templates)
    )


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
