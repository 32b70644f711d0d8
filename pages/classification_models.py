"""Analyses and subjects side by side."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from voxelsight.core.mvpa.bench import Entry
from voxelsight.core.mvpa.outcome import group_p_value, summary_table
from voxelsight.core.tables import to_csv
from voxelsight.pages import look


def render(named: dict[str, Entry]) -> None:
    outcomes = {(n, s): one for n, entry in named.items() for s, one in entry.outcomes.items()}
    subjects = list(dict.fromkeys(subject for _, subject in outcomes))
    _table(named, subjects if len(subjects) > 1 else [])
    st.caption(
        "Accuracy is the mean over runs, each tested on a model of the others. p comes from "
        "shuffling blocks within runs; with several subjects it is that of their mean."
    )
    notes = [one.info["notes"] for one in outcomes.values()]
    common = [note for note in notes[0] if all(note in others for others in notes)]
    look.show_notes(common)
    if any(len(own) > len(common) for own in notes):
        look.show_notes(["Some results have notes of their own, on the next tab."])
    dots = "subject" if len(subjects) > 1 else "left-out run"
    figure = _boxes(named, by_subject=len(subjects) > 1)
    look.show_chart(figure, f"Accuracy (one dot a {dots})", "Analysis", 110 + 58 * len(named))
    look.offer_download("Table (CSV)", lambda: to_csv(summary_table(outcomes)), "accuracies.csv")


def _table(named: dict[str, Entry], subjects: list[str]) -> None:
    rows = []
    for name, entry in named.items():
        found = list(entry.outcomes.values())
        p_value = group_p_value(found)
        figures = [
            (o.info["accuracy"], o.info["balanced_accuracy"], o.info["chance"]) for o in found
        ]
        own = {subject: one.info["accuracy"] for subject, one in entry.outcomes.items()}
        p_text = "not tested" if p_value is None else f"{p_value:.3g}"
        rows.append([name, *np.mean(figures, axis=0), p_text, *map(own.get, subjects)])
    each = [f"{subject} " for subject in subjects]  # the space keeps them apart from our own
    numbers = ["Mean" if subjects else "Accuracy", "Balanced", "Chance"]
    table = pd.DataFrame(rows, columns=["Analysis", *numbers, "p", *each])
    if np.allclose(table[numbers[0]], table["Balanced"]):
        del table["Balanced"]
    three_places = st.column_config.NumberColumn(format="%.3f")
    st.dataframe(table, column_config=dict.fromkeys(numbers + each, three_places), hide_index=True)


def _boxes(named: dict[str, Entry], by_subject: bool) -> go.Figure:
    points, chances = [], {}
    for name, entry in named.items():
        label = look.chart_text(name).replace(" · ", "<br>", 1)
        for subject, outcome in entry.outcomes.items():
            shares = {subject: outcome.info["accuracy"]} if by_subject else outcome.info["by_run"]
            points += [(share, label, look.chart_text(who)) for who, share in shares.items()]
            chances[label] = outcome.info["chance"]
    x, y, text = zip(*points, strict=True)
    dots = {"boxpoints": "all", "pointpos": 0, "jitter": 0.5, "marker_color": look.ACCENT}
    figure = go.Figure(go.Box(x=x, y=y, text=text, orientation="h", showlegend=False, **dots))
    figure.add_scatter(
        x=list(chances.values()),
        y=list(chances),
        mode="markers",
        name="Chance",
        showlegend=True,
        marker={"symbol": "line-ns-open", "size": 22, "color": look.WARM, "line_width": 2},
    )
    return figure.update_xaxes(range=[0, 1.02]).update_yaxes(autorange="reversed")
