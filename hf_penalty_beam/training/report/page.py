"""Render a comparison as one self-contained HTML page, with its plots as SVG."""

import base64
import io
from collections.abc import Iterator
from statistics import NormalDist

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...text.length_prior import LengthPrior
from ...text.measures import byte_length, log_ratio
from .compare import OURS, PLAIN, Comparison

_COLOURS = {PLAIN: "#c2571a", OURS: "#1668b3", "reference": "#777777"}
_LENGTH_BUCKETS = 5


def render(comparison: Comparison) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    return templates.get_template("page.html").render(
        comparison=comparison,
        ours=comparison.results[OURS],
        table=comparison.table(),
        plots={title: base64.b64encode(svg).decode() for title, svg in _plots(comparison)},
        best=[change for change in comparison.changes if change.gain > 0],
        worst=[change for change in reversed(comparison.changes) if change.gain <= 0],
    )


def _plots(comparison: Comparison) -> Iterator[tuple[str, bytes]]:
    """Each plot that the comparison has data for, with its title."""
    drawings = {"Length ratios": _plot_length_ratios}
    if comparison.grader:
        drawings["BLEU by source length"] = _plot_bleu_by_length
    if comparison.by_beam:
        drawings["BLEU by beam size"] = _plot_bleu_by_beam
    for title, draw in drawings.items():
        figure, svg = Figure(figsize=(4.4, 3.1), layout="constrained"), io.BytesIO()
        axes = figure.subplots()
        draw(axes, comparison)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize="small")
        figure.savefig(svg, format="svg", metadata={"Date": None})
        yield title, svg.getvalue()


def _plot_length_ratios(axes: Axes, comparison: Comparison) -> None:
    texts = {name: comparison.results[name].outputs for name in (PLAIN, OURS)}
    prior, label = comparison.prior, "prior"
    if comparison.grader:
        texts["reference"] = list(comparison.grader.references)
        pairs = zip(comparison.sources, texts["reference"], strict=True)
        prior, label = LengthPrior.fit(pairs), "fitted"
    centre = prior.mean if prior else 0
    edges = np.linspace(centre - 1, centre + 1, 41).tolist()
    for name, outputs in texts.items():
        ratios = [
            log_ratio(byte_length(output), byte_length(source))
            for source, output in zip(comparison.sources, outputs, strict=True)
        ]
        clipped = np.clip(ratios, edges[0], edges[-1])
        axes.hist(clipped, edges, density=True, histtype="step", color=_COLOURS[name], label=name)
    if prior and prior.spread:
        x = np.linspace(edges[0], edges[-1], 200)
        density = NormalDist(centre, prior.spread).pdf
        axes.plot(x, list(map(density, x)), "k--", linewidth=1, label=label)
    axes.locator_params("x", nbins=5)
    axes.set(xlabel="ln(output bytes / source bytes)", ylabel="density")


def _plot_bleu_by_length(axes: Axes, comparison: Comparison) -> None:
    assert comparison.grader is not None
    lengths = np.array([len(source) for source in comparison.sources])
    groups = np.array_split(lengths.argsort(), min(_LENGTH_BUCKETS, len(lengths)))
    for name in (PLAIN, OURS):
        counts = comparison.grader.counts_by_line(comparison.results[name].outputs)
        bleu = [comparison.grader.from_counts(counts[group].sum(0)).bleu for group in groups]
        axes.plot([lengths[g].mean() for g in groups], bleu, "o-", color=_COLOURS[name], label=name)
    axes.set(xlabel="characters in the source", ylabel="BLEU")


def _plot_bleu_by_beam(axes: Axes, comparison: Comparison) -> None:
    for name, sizes in comparison.by_beam.items():
        bleu = [scores.bleu for scores in sizes.values()]
        axes.plot([str(beams) for beams in sizes], bleu, "o-", color=_COLOURS[name], label=name)
    axes.set(xlabel="beams (on 300 lines at most)", ylabel="BLEU")
