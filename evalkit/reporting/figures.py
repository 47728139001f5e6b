"""Plots as inline SVG that follows the page's theme, with real text."""

import io
import re
import warnings
from collections.abc import Callable
from math import ceil
from typing import Any

import matplotlib.style
from lxml import etree
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evalkit.reporting import plots

THEMED = {
    plots.INK: "var(--ink)",
    plots.MUTED: "var(--muted)",
    plots.GRID: "var(--rule)",
    **{colour: f"var(--series-{at})" for at, colour in enumerate(plots.SERIES)},
}
PLOT_WIDTH, PLOT_HEIGHT, TOP_MARGIN, RIGHT_MARGIN, LEGEND_ROW = 3.56, 2.2, 0.1, 0.22, 0.17  # inches


class Charts:
    """`chart`, drawing each only once, since a page is rendered again to fill its room."""

    def __init__(self) -> None:
        self._drawn: dict[object, Markup] = {}

    def __call__(self, kind: str, *data: Any, label: str, **axes: str) -> Markup:
        subjects = (tuple(each) if isinstance(each, list) else id(each) for each in data)
        key = kind, label, *axes.items(), *subjects
        if key not in self._drawn:
            self._drawn[key] = chart(kind, *data, label=label, **axes)
        return self._drawn[key]


def chart(kind: str, *data: Any, label: str, **axes: str) -> Markup:
    """Draw one of `plots`' charts. Templates call this; `axes` may reword xlabel and ylabel."""
    draw: Callable[..., Axes] = getattr(plots, kind)
    settings = {"svg.fonttype": "none", "svg.hashsalt": kind, "font.size": 9}
    # The reader's browser has the fonts, so a glyph that matplotlib lacks is of no concern.
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings(action="ignore"):
        figure = Figure()
        ax = draw(*data, ax=figure.subplots())
        ax.set(**axes)
        _fit(figure, ax, kind)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", transparent=True)
    return _inline(svg.getvalue(), label)


def _fit(figure: Figure, ax: Axes, kind: str) -> None:
    """Fixed margins, since a layout engine would measure the text in the wrong font."""
    if kind == "walk":
        left, bottom, width, height = 1.75, 0.45, 2.43, 0.36 * len(ax.get_yticks()) + 0.2
    else:
        legend = ax.get_legend()
        labels = [text.get_text() for text in legend.get_texts()] if legend else []
        bottom = 0.6 + LEGEND_ROW * ceil(len(labels) / plots.legend_columns(labels))
        left, width, height = 0.62, PLOT_WIDTH, PLOT_HEIGHT
    across, up = left + width + RIGHT_MARGIN, bottom + height + TOP_MARGIN
    figure.set_size_inches(across, up)
    ax.set_position((left / across, bottom / up, width / across, height / up))


def _inline(svg: bytes, label: str) -> Markup:
    root = etree.fromstring(
        svg, etree.XMLParser(resolve_entities=False, remove_comments=True, remove_blank_text=True)
    )
    # The metadata holds the date, and the style sheet would apply to the whole page.
    etree.strip_elements(root, "{*}metadata", "{*}style")
    for element in root.iter(etree.Element):
        element.tag = etree.QName(element).localname
        if element.tag == "g" and element.attrib.pop("id", "") == plots.MARKER:
            element.set("data-travels", f"{PLOT_WIDTH * 72:g}")  # the slider moves it
        if link := element.attrib.pop("{http://www.w3.org/1999/xlink}href", ""):
            element.set("href", link)
        if style := element.get("style"):
            style = re.sub(r"font-family:[^;]*;?", "", style)
            element.set("style", re.sub(r"#[0-9a-f]{6}", lambda c: THEMED.get(c[0], c[0]), style))
    etree.cleanup_namespaces(root)
    del root.attrib["width"], root.attrib["height"]
    root.attrib.update({"role": "img", "aria-label": label, "class": "chart"})
    return Markup(etree.tostring(root, encoding="unicode"))
