"""A subject's trials, ROIs and response patterns."""

import base64

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from voxelsight.core.arrays import Floats
from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.data import Subject, summary
from voxelsight.core.pipeline import Analysis
from voxelsight.core.pipeline.decodings import ALL_VOXELS
from voxelsight.pages import context, look

_TRIALS_PER_PAGE = 50
_MOST_VOXELS_SHOWN = 600


def render() -> None:
    look.heading("Subjects and ROIs", "What was recorded, where, and how the responses look.")
    current = context.require_analysis(needs_recordings=True)
    if current is None or current.subject is None:
        return
    subject = current.project.subject(current.subject)
    counts = {
        "Trials": len(subject.trials),
        "Test images": len(subject.test_stimuli),
        "Voxels": subject.responses.shape[1],
        "ROIs": len(subject.rois),
    }
    for column, (label, count) in zip(st.columns(len(counts)), counts.items(), strict=True):
        column.metric(label, f"{count:,}", border=True)
    views = {"Voxels": _voxels, "Trials": _trials, "Patterns": _patterns, "Similarity": _similarity}
    look.choose_view(views, "subjects_view")(current, subject)


def _voxels(current: Analysis, subject: Subject) -> None:
    bars, space = st.columns([2, 3], gap="large")
    with bars:
        st.markdown("**Voxels in each ROI**")
        if subject.rois:
            names = [look.chart_text(roi) for roi in subject.rois]
            sizes = [len(voxels) for voxels in subject.rois.values()]
            figure = go.Figure(
                go.Bar(y=names, x=sizes, orientation="h", marker_color=look.ACCENT, text=sizes)
            )
            look.show_chart(
                figure.update_yaxes(autorange="reversed", type="category"), "Voxels", "ROI", 460
            )
        else:
            look.empty_state("No ROIs are named. Add a `roi` column to `voxels.csv` to see them.")
    with space:
        st.markdown("**Where they lie**")
        if subject.coordinates is None:
            look.empty_state("No coordinates are given. Add `x`, `y` and `z` to `voxels.csv`.")
        else:
            _space(current, subject, subject.coordinates)


def _space(current: Analysis, subject: Subject, places: Floats) -> None:
    options = ["ROI", "Reliability", "Decoder weight"]
    colouring = st.segmented_control("Colour by", options, default="ROI", required=True)
    figure = go.Figure()

    def add(voxels: Floats, name: str, **marker: object) -> None:
        x, y, z = voxels.T
        figure.add_scatter3d(
            x=x, y=y, z=z, name=name, mode="markers", marker={"size": 2.5, **marker}
        )

    if colouring == "ROI":
        is_left = np.ones(len(places), dtype=bool)
        for roi in sorted(subject.rois, key=lambda roi: len(subject.rois[roi])):
            if len(own := subject.rois[roi][is_left[subject.rois[roi]]]):  # the smallest ROI wins
                add(places[own], look.chart_text(roi))
                is_left[own] = False
        if is_left.any():
            add(places[is_left], "no ROI", color=look.MUTED)
        figure.update_layout(legend_itemsizing="constant")
    else:
        if colouring == "Reliability":
            values, title = summary.reliability(subject), "r, odd and<br>even repeats"
            missing = "Reliability needs stimuli that were shown more than once."
        else:
            values = current.decoding.arrays["voxel_weights"] if current.decoding else None
            title = "Weight<br>norm"
            missing = "There is no decoder yet. Run one on the Decoding page."
        if values is None:
            look.empty_state(missing)
            return
        add(
            places,
            "",
            color=values,
            colorscale="Viridis",
            colorbar={"title": title, "thickness": 12},
        )
    axes = {f"{axis}axis_title": axis for axis in "xyz"}
    look.show_figure(
        figure.update_scenes(aspectmode="data", camera_eye={"x": 0.9, "y": -1.9, "z": 1.1}, **axes),
        440,
    )


def _trials(current: Analysis, subject: Subject) -> None:
    trials, stimuli, nouns = subject.trials, current.project.dataset.stimuli, wordnet()
    splits = st.pills("Splits", sorted(set(trials["split"])), selection_mode="multi")
    trials = trials[trials["split"].isin(splits)] if splits else trials
    table = st.container()
    start = _TRIALS_PER_PAGE * (st.pagination(-(-len(trials) // _TRIALS_PER_PAGE)) - 1)
    page = trials.iloc[start : start + _TRIALS_PER_PAGE]
    thumbnails = [
        f"data:image/png;base64,{base64.b64encode(look.picture_png(72, *stimuli[name])).decode()}"
        if name in stimuli
        else None
        for name in page["stimulus"]
    ]
    shown = page.assign(
        trial=page.index + 1,
        picture=np.array(thumbnails, dtype=object),
        name=page["category"].map(nouns.name),
    )
    table.dataframe(
        shown[["trial", "picture", "stimulus", "name", "category", "split", "run"]],
        column_config={
            **{column: column.capitalize() for column in ("trial", "stimulus", "split", "run")},
            "picture": st.column_config.ImageColumn("Picture"),
            "name": "Category",
            "category": "WordNet id",
        },
        hide_index=True,
        row_height=56,
        height=500,
    )


def _chosen_patterns(current: Analysis, subject: Subject) -> tuple[Floats, list[str]]:
    roi = st.selectbox(
        "ROI", ["", *subject.rois], format_func=lambda roi: roi or ALL_VOXELS, width=260
    )
    labels = [look.chart_text(context.stimulus_label(current, n)) for n in subject.test_stimuli]
    return summary.mean_patterns(subject, subject.voxels([roi] if roi else [])), labels


def _patterns(current: Analysis, subject: Subject) -> None:
    patterns, labels = _chosen_patterns(current, subject)
    step = -(-patterns.shape[1] // _MOST_VOXELS_SHOWN)
    scale = {
        "zmin": -3,
        "zmax": 3,
        "colorscale": "RdBu_r",
        "colorbar": {"title": "z", "thickness": 12},
    }
    voxels = np.arange(1, patterns.shape[1] + 1, step)
    figure = go.Figure(go.Heatmap(z=patterns[:, ::step].astype("f4"), x=voxels, y=labels, **scale))
    figure.update_yaxes(autorange="reversed", type="category")
    look.show_chart(
        figure, f"Voxel (1 in {step} shown)" if step > 1 else "Voxel", "Test image", 680
    )
    st.caption("Each voxel's mean response to a test image, z-scored across the test images.")


def _similarity(current: Analysis, subject: Subject) -> None:
    patterns, labels = _chosen_patterns(current, subject)
    similarity, order = summary.pattern_similarity(patterns)
    np.fill_diagonal(similarity, np.nan)
    ordered = [labels[position] for position in order]
    scale = {"zmid": 0, "colorscale": "RdBu_r", "colorbar": {"title": "r", "thickness": 12}}
    figure = go.Figure(
        go.Heatmap(z=similarity[np.ix_(order, order)], x=ordered, y=ordered, **scale)
    )
    figure.update_xaxes(type="category").update_yaxes(autorange="reversed", type="category")
    look.show_chart(figure, "Test image", "Test image", 760)
    st.caption("Pearson's r between response patterns, with similar images placed side by side.")
