"""Stored classifications and searchlights, one at a time."""

import json
from functools import partial

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from voxelsight.core.arrays import Floats
from voxelsight.core.mvpa import Bench
from voxelsight.core.mvpa.bench import Entry
from voxelsight.core.mvpa.outcome import Outcome
from voxelsight.pages import classification_maps, classification_models, context, look

_MOST_LABELLED_CELLS = 12
_MOST_BARS = 40


def render(bench: Bench, entries: list[Entry], subject: str) -> None:
    whole = _named([entry for entry in entries if not entry.plan.searchlight])
    local = _named([entry for entry in entries if entry.plan.searchlight])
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
            classification_models.render(whole)
    else:
        with detail if detail.open else maps:
            if outcome := _choose(bench, whole, subject, "analysis"):
                (_detail if detail.open else classification_maps.show_weights)(outcome)


def _named(entries: list[Entry]) -> dict[str, Entry]:
    named: dict[str, Entry] = {}
    for entry in entries:
        title = next(iter(entry.outcomes.values())).info["title"]
        if title in named:
            title += f" · {entry.plan.n_permutations:,} permutations"
        named[f"{title} ({entry.key[:4]})" if title in named else title] = entry
    return named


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
        if len(outcome.null):
            figure = _null(outcome.null, {"Observed": info["balanced_accuracy"]})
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
