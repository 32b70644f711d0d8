"""One HTML file that holds the scores, figures, settings and methods, and needs no network."""

import base64
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.resources import files

import plotly.graph_objects as go
from jinja2 import Environment
from plotly.offline import get_plotlyjs

from voxelsight import __version__
from voxelsight.core.evaluation.network_metrics import NETWORK_METRICS
from voxelsight.core.pictures import encode_png
from voxelsight.core.report import figures
from voxelsight.core.report.style import CHART_CONFIG, finish
from voxelsight.core.report.tables import Scoreboard, metric_name

STATISTICS = (
    "Intervals are 95% percentile intervals from 2,000 bootstrap resamples of the stimuli. "
    "p values are two-sided, from 9,999 sign flips of the paired differences, and are not "
    "corrected for multiple comparisons. Both use seed 0."
)
_STIMULI_PER_PLATE = 10
_MOST_PLATES = 10


def methods_paragraph(board: Scoreboard) -> str:
    analysis = board.sets[0].analysis
    dataset = analysis.project.dataset
    whose = f", subject {analysis.subject}" if analysis.subject else ""
    notes = [
        n
        for s in board.sets
        if s.analysis.uses_decoding and s.analysis.decoding
        for n in s.analysis.decoding.info["notes"]
    ]
    sentences = [
        "The responses were simulated." if board.simulated else "",
        f"We compared {len(board.stimuli)} test stimuli of {dataset.name}{whose}, with Voxelsight "
        f"{__version__}.",
        *(f"{one.name}: {one.pictures.origin.rstrip('.')}." for one in board.sets),
        *dict.fromkeys(notes),
        next(iter(board.scores.values())).convention,
        *(
            f"{m}: {NETWORK_METRICS[m].convention}."
            for m in board.headline_metrics
            if m in NETWORK_METRICS
        ),
        STATISTICS,
        dataset.credit,
    ]
    return " ".join(filter(None, sentences))


def html_report(board: Scoreboard, more_figures: Mapping[str, go.Figure] | None = None) -> str:
    """``more_figures``, such as those of rater studies, follow the others under their titles."""
    charts = {
        "n-way identification by Pearson correlation": figures.n_way_figure(board, "pearson"),
        "n-way identification by SSIM": figures.n_way_figure(board, "ssim"),
    }
    if not board.percent_changes("rmse").empty:
        charts |= {
            f"Change in {metric_name(m)}": figures.change_figure(board, m) for m in ("rmse", "ssim")
        }
    charts |= more_figures or {}
    starts = range(0, len(board.stimuli), _STIMULI_PER_PLATE)[:_MOST_PLATES]
    groups = [board.stimuli[start : start + _STIMULI_PER_PLATE] for start in starts]
    split = board.by_decoding()
    template = (files("voxelsight.core.report") / "report.html").read_text("utf-8")
    return (
        Environment(autoescape=True)
        .from_string(template)
        .render(
            title=board.sets[0].analysis.project.dataset.name,
            date=datetime.now(UTC).date(),
            simulated=board.simulated,
            methods=methods_paragraph(board),
            scores=board.readable(board.headline_metrics).to_html(index=False, border=0),
            split="" if split.empty else split.to_html(index=False, border=0),
            plotly=get_plotlyjs(),
            charts={
                title: finish(
                    chart.update_layout(template="plotly_white"), 400, board.simulated
                ).to_html(full_html=False, include_plotlyjs=False, config=CHART_CONFIG)
                for title, chart in charts.items()
            },
            plates=[
                (
                    ", ".join(group),
                    base64.b64encode(encode_png(figures.plate(board, group))).decode(),
                )
                for group in groups
            ],
            splits=_splits(board),
            settings={
                one.name: json.dumps(one.analysis.settings.model_dump(mode="json"), indent=2)
                for one in board.sets
                if one.baseline
            },
        )
    )


def _splits(board: Scoreboard) -> dict[str, list[str]]:
    analysis = board.sets[0].analysis
    if analysis.subject is None:
        return {}
    by_split = analysis.project.subject(analysis.subject).trials.groupby("split")["stimulus"]
    return {str(split): sorted(set(names)) for split, names in by_split}
