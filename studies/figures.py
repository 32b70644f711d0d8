"""The paper's figures 5B and 9: what raters said of each picture."""

from collections.abc import Collection
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from voxelsight.core.report.style import COLOURS, chart_text
from voxelsight.core.workspace import Workspace
from voxelsight.studies.analysis import Outcome, analyse, counted, measures
from voxelsight.studies.catalogue import Study, find_study, list_studies
from voxelsight.studies.records import read_records

_MOST_BARS = 240


def report_figures(workspace: Workspace, origins: Collection[str]) -> dict[str, go.Figure]:
    """A chart for each measure of the studies that show pictures of one of these origins."""
    charts = {}
    for summary in list_studies(workspace):
        study = find_study(workspace, summary.title)
        if not any(version.origin in origins for version in study.material.versions.values()):
            continue
        for measure in measures(study.design):
            outcome = analyse(study, counted(read_records(study, measure.task)), measure)
            if not outcome.pictures.empty:
                title = f"{measure.label} in the study “{summary.title}” (as frozen at launch)"
                chart = picture_chart(study, outcome).update_xaxes(title_text="Stimulus number")
                charts[title] = chart.update_yaxes(title_text=axis_title(outcome))
    return charts


def picture_chart(study: Study, outcome: Outcome) -> go.Figure:
    numbers = {name: number for number, name in enumerate(study.material.stimuli, start=1)}
    figure = empty_figure(outcome)
    for name in outcome.versions:
        rows = outcome.pictures[outcome.pictures["version"] == name]
        style = series(study, name, rows)
        style["x"] = rows["stimulus"].map(numbers)
        style["hovertext"] = rows["stimulus"].map(chart_text)
        style["error_y"] |= {"width": 0, "thickness": 1, "color": "#c2c7d0"}
        if len(outcome.pictures) <= _MOST_BARS:
            figure.add_bar(**style)
        else:
            figure.add_scatter(mode="markers", **style)
    return figure.update_layout(showlegend=True)


def empty_figure(outcome: Outcome) -> go.Figure:
    measure = outcome.measure
    axis = {"range": [0, measure.top * 1.02], "tickformat": ".0%" if measure.is_share else ".1~f"}
    figure = go.Figure(layout={"yaxis": axis})
    if outcome.chance:
        figure.add_hline(outcome.chance, line_dash="dot", annotation_text="Chance")
    return figure


def series(study: Study, version: str, rows: pd.DataFrame) -> dict[str, Any]:
    return {
        "name": chart_text(version),
        "y": rows["mean"],
        "error_y": {"array": rows["high"] - rows["mean"], "arrayminus": rows["mean"] - rows["low"]},
        "marker_color": COLOURS[list(study.material.versions).index(version)],
    }


def axis_title(outcome: Outcome) -> str:
    return "Accuracy" if outcome.measure.is_share else "Similarity (0 to 10)"
