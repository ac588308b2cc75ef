"""A comparison as one self-contained page."""

import base64

import jinja2

from .compare import Comparison
from .plots import plots
from .systems import OURS


def render(comparison: Comparison) -> str:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    changes = comparison.changes
    return pages.get_template("page.html").render(
        comparison=comparison,
        ours=comparison.results[OURS],
        table=comparison.table(),
        plots={title: base64.b64encode(svg).decode() for title, svg in plots(comparison)},
        best=[change for change in changes if change.gain > 0],
        worst=[change for change in reversed(changes) if change.gain <= 0],
    )
