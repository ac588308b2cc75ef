"""Render a comparison as one self-contained HTML page."""

import base64

import jinja2

from .compare import OURS, Comparison
from .plots import plots


def render(comparison: Comparison) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    changes = comparison.changes
    return templates.get_template("page.html").render(
        comparison=comparison,
        ours=comparison.results[OURS],
        table=comparison.table(),
        plots={title: base64.b64encode(svg).decode() for title, svg in plots(comparison)},
        best=[change for change in changes if change.gain > 0],
        worst=[change for change in reversed(changes) if change.gain <= 0],
    )
