"""Writes an evaluation as tables, plots and JSON, whatever the cue."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from numpy.typing import NDArray

from edgeage.age import Age, intervals, medians
from edgeage.arrays import Floats
from edgeage.models.manifest import Model
from edgeage.provenance import read_model_info
from export.applications import application_table
from export.scores import BANDS, MeanWithBounds, covered, cross_entropies, markdown, mean_with_bounds

Groups = Mapping[str, NDArray[np.bool_]]  # by name: which samples are in the group
Table = Sequence[Sequence[str]]  # the header first
SampleMetrics = dict[str, NDArray[np.float64]]  # by metric: a value per sample

_MAE = "MAE, median"
_CUMULATIVE_SCORE = "CS(5)"
_COVERAGE = "90% interval covers"
_WIDTH = "Its width"
_FORMATS = {_CUMULATIVE_SCORE: ".1%", _COVERAGE: ".1%", _WIDTH: ".1f"}
_PLOTTED_ERRORS = np.arange(21)  # years
_NOTE = "In brackets: 95% bootstrap intervals, over people. CS(n) is the share of errors of n years or less."


@dataclass(frozen=True)
class Predictions:
    model: Model
    probs: Floats
    truth: NDArray[np.int64]
    people: Sequence[str]
    paper_name: str  # of the paper's own point estimate
    paper_ages: Floats

    def ages(self) -> list[Age]:
        info = read_model_info(self.model)
        return [info.age(probs) for probs in self.probs]

    def sample_metrics(self) -> SampleMetrics:
        errors = np.abs(medians(self.probs) - self.truth)
        low, high = intervals(self.probs, 0.9).T
        return {
            _MAE: errors,
            f"MAE, {self.paper_name}": np.abs(self.paper_ages - self.truth),
            _CUMULATIVE_SCORE: (errors <= 5).astype(np.float64),
            "Cross-entropy": cross_entropies(self.probs, self.truth),
            _COVERAGE: covered(self.probs, self.truth).astype(np.float64),
            _WIDTH: high - low + 1,
        }


class _GroupResult(NamedTuple):
    name: str
    errors: NDArray[np.float64]  # per sample, in years
    metrics: dict[str, MeanWithBounds]

    def row(self) -> list[str]:
        cells = [mean.text(_FORMATS.get(metric, ".2f")) for metric, mean in self.metrics.items()]
        return [self.name, str(len(self.errors)), *cells]

    def to_dict(self) -> dict[str, Any]:
        return {"samples": len(self.errors), **{metric: mean._asdict() for metric, mean in self.metrics.items()}}


def grouped(names: Sequence[str]) -> Groups:
    """A group per name, leaving out the empty name."""
    return {name: np.array(names) == name for name in sorted(set(names)) if name}


def age_bands(truth: NDArray[np.int64]) -> Groups:
    bands = {f"{low} to {high}": (truth >= low) & (truth <= high) for low, high in BANDS}
    return {"under 18": truth < 18, **bands}


def write_report(
    folder: Path, title: str, predictions: Predictions, breakdowns: Mapping[str, Groups], tables: Mapping[str, Table]
) -> str:
    """Writes report.md, report.json and a plot per breakdown. Returns the table of overall metrics."""
    folder.mkdir(parents=True, exist_ok=True)
    truth = predictions.truth
    metrics = predictions.sample_metrics()
    people = np.array(predictions.people)
    breakdowns = {"Overall": {"all": np.ones(len(truth), bool)}, "Age band": age_bands(truth), **breakdowns}
    tables = {**tables, "Search and counting": application_table(predictions.ages(), truth, predictions.paper_ages)}

    paragraphs = [f"# {title}", _NOTE]
    breakdown_tables = {}
    as_json = {}
    for heading, groups in breakdowns.items():
        results = [_group_result(name, members, metrics, people) for name, members in groups.items() if members.any()]
        if not results:
            continue
        plot = heading.lower().replace(" ", "-") + ".png"
        _plot(folder / plot, results)
        breakdown_tables[heading] = markdown([heading, "Samples", *metrics], [result.row() for result in results])
        paragraphs += [f"## {heading}", breakdown_tables[heading], f"![{heading}]({plot})"]
        as_json[heading] = {result.name: result.to_dict() for result in results}
    for heading, (header, *rows) in tables.items():
        paragraphs += [f"## {heading}", markdown(header, rows)]

    (folder / "report.md").write_text("\n\n".join(paragraphs) + "\n", encoding="utf-8")
    (folder / "report.json").write_text(json.dumps({**as_json, **tables}, indent=1, allow_nan=False))
    return breakdown_tables["Overall"]


def _group_result(name: str, members: NDArray[np.bool_], metrics: SampleMetrics, people: NDArray[Any]) -> _GroupResult:
    means = {metric: mean_with_bounds(values[members], people[members]) for metric, values in metrics.items()}
    return _GroupResult(name, metrics[_MAE][members], means)


@rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False})
def _plot(path: Path, results: list[_GroupResult]) -> None:
    figure = Figure((14, 3.6), layout="constrained")
    curve_axes, mae_axes, coverage_axes, width_axes = figure.subplots(1, 4)
    for result in results:
        curve_axes.plot(_PLOTTED_ERRORS, (result.errors[:, None] <= _PLOTTED_ERRORS).mean(0), label=result.name)
    curve_axes.set(title="Cumulative score", xlabel="Error in years", ylim=(0, 1), xticks=_PLOTTED_ERRORS[::5])
    curve_axes.legend(fontsize="small")

    names = [result.name for result in results]
    for axes, metric in ((mae_axes, _MAE), (coverage_axes, _COVERAGE), (width_axes, _WIDTH)):
        for row, result in enumerate(results):
            mean = result.metrics[metric]
            axes.hlines(row, mean.low, mean.high, colors=f"C{row}")
            axes.plot(mean.value, row, "o", color=f"C{row}")
        axes.set(title=metric, yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5))
    coverage_axes.axvline(0.9, color="grey", linestyle=":")
    figure.savefig(path, dpi=90)
