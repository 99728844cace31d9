"""The summary charts, as SVG images. No text of the user's goes into one: that stays in the page's tables."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from varhone.somatic.summary import CHANGES, CONTEXTS

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, SKY, PINK, GREY = (
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#b4bcc4",
)  # fmt: skip
_CHANGE_COLOURS = SKY, "#222222", RED, GREY, GREEN, PINK
_INK = "#33404d"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "varhone",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), _INK),
}
_SIZE_CLASSES = {"1": 1, "2": 2, "3-5": 5, "6-20": 20, "21+": np.inf}


@dataclass
class _Chart:
    axes: Axes
    source: str = ""
    """A data: address, once it is drawn."""


@contextmanager
def _chart(across: str, up: str, width: float = 5.8) -> Iterator[_Chart]:
    with style.context(["default", _STYLE]):  # whatever the user's matplotlibrc says
        figure = Figure((width, 2.5), layout="constrained")
        chart = _Chart(figure.add_subplot(xlabel=across, ylabel=up))
        yield chart
        if chart.axes.get_legend_handles_labels()[0]:
            figure.legend(loc="outside upper center", ncols=4, columnspacing=1.2, handlelength=1.5)
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    chart.source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _count_axis(axes: Axes) -> None:
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set_ylim(0, max(axes.get_ylim()[1], 1))


def fraction_histogram(substitutions: Sequence[float], indels: Sequence[float]) -> str:
    with _chart("Tumour allele fraction", "Passing variants", 3.8) as chart:
        chart.axes.hist(
            [substitutions, indels], np.arange(41) / 40, stacked=True, color=[BLUE, ORANGE],  # type: ignore[arg-type]
            label=["Substitutions", "Indels"], rwidth=0.88,
        )  # fmt: skip
        chart.axes.set_xlim(0, 1)
        chart.axes.xaxis.set_major_formatter(PercentFormatter(1))
        _count_axis(chart.axes)
    return chart.source


def spectrum(counts: Mapping[str, int]) -> str:
    with _chart("The changed base with its neighbours", "Passing SNVs", 7.6) as chart:
        axes, places = chart.axes, np.arange(len(CONTEXTS))
        axes.bar(
            places, [counts.get(each, 0) for each in CONTEXTS], 0.7, color=np.repeat(_CHANGE_COLOURS, 16)
        )
        labels = [each[0] + each[2] + each[-1] for each in CONTEXTS]
        axes.set_xticks(places, labels, rotation=90, fontsize=5.5, family="monospace")
        axes.tick_params("x", length=0)
        axes.set_xlim(-1, len(CONTEXTS))
        _count_axis(axes)
        above: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False}
        for first, change, colour in zip(places[::16], CHANGES, _CHANGE_COLOURS, strict=True):
            axes.fill_between([first - 0.3, first + 15.3], 1.01, 1.05, color=colour, linewidth=0, **above)
            axes.text(first + 7.5, 1.08, change, ha="center", weight="bold", **above)
    return chart.source


def outcomes_by_size(targets: Mapping[str, Sequence[int]], colours: Sequence[str]) -> str:
    """From the number of targets under each call, by what became of it."""
    with _chart("Targets under the call", "Calls") as chart:
        below = np.zeros(len(_SIZE_CLASSES), int)
        for (label, sizes), colour in zip(targets.items(), colours, strict=True):
            counts = np.bincount(np.searchsorted(list(_SIZE_CLASSES.values()), sizes), minlength=len(below))
            if sizes:
                chart.axes.bar(
                    ["0-1", *list(_SIZE_CLASSES)[1:]], counts, 0.7, below, color=colour, label=label
                )
            below += counts
        chart.axes.set_ylim(0, 1.05 * max(below.max(), 1))
        _count_axis(chart.axes)
    return chart.source


def noise_and_calls(usual: Sequence[tuple[float, int]], noisy: Sequence[tuple[float, int]]) -> str:
    with _chart("Noise", "Calls in the sample") as chart:
        for points, label, colour, marker in (
            (usual, "Sample", BLUE, "o"),
            (noisy, "Noisy sample", RED, "^"),
        ):
            if points:
                chart.axes.plot(*zip(*points, strict=True), marker, color=colour, alpha=0.7, label=label)
        chart.axes.set_xlim(0, 1.1 * max((noise for noise, _ in [*usual, *noisy]), default=1) or 1)
        chart.axes.set_ylim(0, 1.1 * max((calls for _, calls in [*usual, *noisy]), default=1) + 0.5)
        _count_axis(chart.axes)
    return chart.source


def precision_recall(
    curves: Mapping[str, Sequence[tuple[float, float]]],
    marks: Mapping[str, tuple[float | None, float | None]],
) -> str:
    """Each point is a recall and a precision."""
    with _chart("Recall: true events found", "Precision: calls that are true") as chart:
        axes = chart.axes
        for (label, points), colour, dashes in zip(curves.items(), (BLUE, ORANGE), ("-", "--"), strict=False):
            if points:
                axes.plot(*zip(*points, strict=True), dashes, color=colour, label=label, clip_on=False)
        for (label, (recall, precision)), colour, marker in zip(
            marks.items(), (BLUE, ORANGE), "os", strict=False
        ):
            if recall is not None and precision is not None:
                axes.plot(recall, precision, marker, color=colour, mec=_INK, label=label, clip_on=False)
        axes.set(xlim=(0, 1), ylim=(0, 1.02))
        axes.grid(color="#e8ecef")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    return chart.source


def losses(training: np.ndarray, validation: np.ndarray) -> str:
    with _chart("Epoch", "Loss (lower is better)") as chart:
        lines = (validation, "Validation", "o-", BLUE), (training, "Training", "s--", ORANGE)
        for values, label, form, colour in lines:
            if len(values):
                chart.axes.plot(
                    np.arange(len(values)) + 1, values, form, color=colour, label=label, markersize=3
                )
        chart.axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return chart.source
