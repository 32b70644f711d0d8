"""Stored classifications: side by side, and one at a time."""

import json
from functools import partial

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from voxelsight.core.arrays import Floats
from voxelsight.core.mvpa import Bench
from voxelsight.core.mvpa.bench import Entry
from voxelsight.core.mvpa.outcome import Outcome, group_p_value, summary_table
from voxelsight.core.tables import to_csv
from voxelsight.pages import classification_maps, context, look

_MOST_LABELLED_CELLS = 12
_MOST_BARS = 40


def render(bench: Bench, entries: list[Entry], subject: str) -> None:
    titles = [next(iter(entry.outcomes.values())).info["title"] for entry in entries]
    named = {
        title if titles.count(title) == 1 else f"{title} ({_difference(entry)})": entry
        for title, entry in zip(titles, entries, strict=True)
    }
    whole = {name: entry for name, entry in named.items() if not entry.plan.searchlight}
    local = {name: entry for name, entry in named.items() if entry.plan.searchlight}
    _follow_new(entries)
    views = ["Models", "Confusion and significance", "Weight maps", "Searchlight"]
    models, detail, maps, search = st.tabs(views, key="classification_view", on_change="rerun")
    if search.open:
        with search:
            if not local:
                look.empty_state("No searchlight yet. Choose one under **New analysis**.")
            elif outcome := _choose(bench, local, subject, "search"):
                _searchlight(outcome)
    elif not whole:
        with next(tab for tab in (models, detail, maps) if tab.open):
            look.empty_state("Only searchlights so far. Run a model under **New analysis**.")
    elif models.open:
        with models:
            _compare(whole)
    else:
        with detail if detail.open else maps:
            if outcome := _choose(bench, whole, subject, "analysis"):
                (_detail if detail.open else classification_maps.show_weights)(outcome)


def _difference(entry: Entry) -> str:
    return f"{entry.plan.n_permutations:,} permutations, {entry.key[:4]}"


def _follow_new(entries: list[Entry]) -> None:
    """Select an analysis that has just finished."""
    state = st.session_state
    for entry in entries:
        if entry.key not in state.get("classified", [entry.key]):
            context.choose("search" if entry.plan.searchlight else "analysis", entry.key)
    state["classified"] = [entry.key for entry in entries]


def _choose(bench: Bench, named: dict[str, Entry], subject: str, parameter: str) -> Outcome | None:
    names = {entry.key: name for name, entry in reversed(named.items())}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = context.linked_select("Analysis", parameter, list(names), names.__getitem__)
        hint = "Take it off this page. Running it again finds the stored result."
        st.button("Remove", on_click=bench.drop, args=[key], help=hint, icon=":material/close:")
    if (outcome := named[names[key]].outcomes.get(subject)) is None:
        look.empty_state(f"This has not been run on {look.plain(subject)}. Choose another subject.")
    return outcome


def _compare(named: dict[str, Entry]) -> None:
    outcomes = {
        (name, s): one for name, entry in named.items() for s, one in entry.outcomes.items()
    }
    subjects = list(dict.fromkeys(subject for _, subject in outcomes))
    rows, figure = [], go.Figure()
    for name, entry in named.items():
        found = list(entry.outcomes.values())
        accuracies = {subject: one.info["accuracy"] for subject, one in entry.outcomes.items()}
        mean = [np.mean(list(accuracies.values()))] * (len(subjects) > 1)
        p_value = group_p_value(found) if len(found) > 1 else found[0].info["p_value"]
        p_text = "not tested" if p_value is None else f"{p_value:.3g}"
        rows.append([name, *map(accuracies.get, subjects), *mean, found[0].info["chance"], p_text])
        points = accuracies if len(subjects) > 1 else found[0].info["by_run"]
        label = look.chart_text(name).replace(" · ", "<br>", 1)
        figure.add_box(
            x=list(points.values()),
            name=label,
            text=list(map(look.chart_text, points)),
            boxpoints="all",
            pointpos=0,
            jitter=0.5,
            marker_color=look.ACCENT,
            showlegend=False,
        )
        figure.add_scatter(
            x=[found[0].info["chance"]],
            y=[label],
            mode="markers",
            name="Chance",
            marker={"symbol": "line-ns-open", "size": 22, "color": look.WARM, "line_width": 2},
            showlegend=len(rows) == 1,
        )
    numbers = [f"{subject} " for subject in subjects] + ["Mean"] * (len(subjects) > 1) + ["Chance"]
    st.dataframe(
        pd.DataFrame(rows, columns=["Analysis", *numbers, "p"]),
        column_config={name: st.column_config.NumberColumn(format="%.3f") for name in numbers},
        hide_index=True,
    )
    st.caption(
        "Accuracy is the mean over runs, each tested on a model of the others. p comes from "
        "shuffling blocks within runs; with several subjects it is that of their mean."
    )
    look.show_notes(dict.fromkeys(n for one in outcomes.values() for n in one.info["notes"]))
    figure.update_xaxes(range=[0, 1.02]).update_yaxes(autorange="reversed")
    dots = "subject" if len(subjects) > 1 else "left-out run"
    look.show_chart(figure, f"Accuracy (one dot a {dots})", "Analysis", 110 + 58 * len(named))
    look.offer_download("Table (CSV)", lambda: to_csv(summary_table(outcomes)), "accuracies.csv")


def _cards(cards: list[tuple[str, str, str]]) -> None:
    for column, (label, value, caption) in zip(st.columns(len(cards)), cards, strict=True):
        with column.container(border=True, gap=None):
            st.metric(label, value)
            st.caption(look.plain(caption))


def _p_card(label: str, outcome: Outcome) -> tuple[str, str, str]:
    p_value, count = outcome.info["p_value"], outcome.info["n_permutations"]
    if p_value is None:
        return label, "Not tested", "Run it again with permutations"
    basis = f"From {count:,} permutations"
    if p_value * (count + 1) < 1.5:
        basis = f"The least that {count:,} permutations allow"
    return label, f"{p_value:.3g}", basis


def _detail(outcome: Outcome) -> None:
    info = outcome.info
    interval = (
        "95% over runs {:.2f} to {:.2f} · ".format(*info["interval"]) if info["interval"] else ""
    )
    size = f"{info['n_features']:,} features, {len(outcome.conditions)} conditions"
    _cards(
        [
            ("Accuracy", f"{info['accuracy']:.3f}", f"{interval}chance {info['chance']:.3g}"),
            _p_card("p", outcome),
            ("Samples", f"{info['n_samples']:,}", f"{size}, {info['n_folds']} folds"),
        ]
    )
    look.show_notes(info["notes"])
    left, right = st.columns(2, gap="large")
    with left:
        look.show_chart(_confusion(outcome), "Predicted condition", "True condition", 400)
    with right:
        if "null" in outcome.arrays:
            figure = _null(outcome.arrays["null"], {"Observed": info["balanced_accuracy"]})
            look.show_chart(figure, "Balanced accuracy with shuffled labels", "Permutations", 400)
        else:
            look.empty_state("With permutations, the null distribution would show here.")
    _offer_tables(outcome)


def _confusion(outcome: Outcome) -> go.Figure:
    counts, names = (
        np.array(outcome.info["confusion"]),
        list(map(look.chart_text, outcome.conditions)),
    )
    heatmap = go.Heatmap(
        z=counts / np.maximum(counts.sum(axis=1, keepdims=True), 1),
        x=names,
        y=names,
        text=counts,
        texttemplate="%{text}" if len(names) <= _MOST_LABELLED_CELLS else None,
        hovertemplate="%{y} taken for %{x}: %{text} (%{z:.0%})<extra></extra>",
        colorscale=["#eef4f5", look.ACCENT, "#073f40"],
        zmin=0,
        zmax=1,
        xgap=2,
        ygap=2,
        colorbar={"title": {"text": "Share of the row", "side": "right"}, "thickness": 12},
    )
    figure = go.Figure(heatmap).update_xaxes(type="category")
    return figure.update_yaxes(type="category", autorange="reversed", showgrid=False)


def _null(null: Floats, marks: dict[str, float]) -> go.Figure:
    """Bars over whole steps of accuracy, so that none is taller for spanning more of them."""
    step = np.diff(np.unique(null.round(9))).min(initial=0.02)
    width = step * np.ceil(max(np.ptp(null), step) / step / _MOST_BARS)
    counts = np.bincount(((null - null.min() + step / 2) / width).astype(int))
    centres = null.min() + (width - step) / 2 + width * np.arange(len(counts))
    figure = go.Figure(
        go.Bar(x=centres, y=counts, width=width, name="Shuffled", marker_color=look.MUTED)
    )
    for (name, value), colour in zip(marks.items(), (look.ACCENT, look.WARM), strict=False):
        figure.add_scatter(
            x=[value] * 2, y=[0, counts.max()], mode="lines", name=name, line_color=colour
        )
    return figure


def _searchlight(outcome: Outcome) -> None:
    info = outcome.info
    threshold = ("Threshold", "None", "It takes at least 19 permutations")
    if info["threshold"] is not None:
        above = f"{info['n_significant']:,} of {info['n_features']:,} lie above it"
        threshold = ("Threshold, family-wise 5%", f"{info['threshold']:.3f}", above)
    peak = ("Peak", f"{info['accuracy']:.3f}", f"At {info['peak']} · chance {info['chance']:.3g}")
    _cards([peak, _p_card("Corrected p of the peak", outcome), threshold])
    classification_maps.show_searchlight(outcome)
    size = f"A radius of {info['radius']:g} mm holds a median of {info['median_size']:g} features."
    look.show_notes([size, *info["notes"]])
    if info["threshold"] is not None:
        marks = {"Observed peak": info["accuracy"], "Threshold": info["threshold"]}
        figure = _null(outcome.arrays["maxima"], marks)
        look.show_chart(
            figure, "The map's highest accuracy with shuffled labels", "Permutations", 240
        )
    _offer_tables(outcome)


def _offer_tables(outcome: Outcome) -> None:
    labels = {
        "confusion.csv": "Confusion matrix (CSV)",
        "null.csv": "Null distribution (CSV)",
        "maxima.csv": "Null maxima (CSV)",
    }
    record = {**outcome.info, "recipe": outcome.result.recipe}
    with st.container(horizontal=True):
        for name in outcome.table_names():
            if name in labels:
                look.offer_download(labels[name], partial(outcome.table, name), name)
        look.offer_download(
            "Results and settings (JSON)",
            lambda: json.dumps(record, indent=2).encode(),
            "classification.json",
        )
