"""Category decoding: its settings, its accuracy, and each image's ranked candidates."""

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.decoding import DECODERS, Decoding, combine_subjects
from voxelsight.core.decoding.settings import PAPER_CANDIDATES
from voxelsight.core.features import feature_source
from voxelsight.core.features.sources import DEFAULT_NETWORK
from voxelsight.core.pipeline import Analysis
from voxelsight.core.pipeline.decodings import categories_table
from voxelsight.core.tables import to_csv
from voxelsight.pages import context, decoding_sweep, jobs, look

_PRESETS = {"default": "Voxelsight's default", "paper": "The paper's recipe"}
_CANDIDATES = {None: "As the preset", "all": "All candidates", "paper": "30, with the true one"}


def render() -> None:
    look.heading("Decoding", "How well the voxels tell which category was seen.")
    current = context.require_analysis(needs_recordings=True)
    if current is None or current.subject is None:
        return
    layers = context.remember(_layers, current)
    with st.expander("Decoder settings", icon=":material/tune:"), look.errors_shown():
        _settings(current, current.subject, layers)
    views = {"This subject": _own, "Sweep over subjects, ROIs and layers": decoding_sweep.render}
    look.choose_view(views, "decoding_view")(current, layers)


def _own(current: Analysis, layers: list[str]) -> None:
    if current.decoding is None:
        network = f" {DEFAULT_NETWORK} is a download of 47 MB from huggingface.co, once."
        is_fetched = not layers and current.settings.decoding.network is None
        look.empty_state(
            "This subject has not been decoded with these settings." + network * is_fetched
        )
        if st.button("Decode", type="primary"):
            _start(current, [str(current.subject)])
    else:
        _accuracy(current.decoding)
        _images(current, current.decoding)
        _subjects(current)


def _layers(current: Analysis) -> list[str]:
    dataset, store = current.project.dataset, current.project.workspace.store
    source = feature_source(dataset, current.settings.decoding.network, store)
    return source.layers() if source.is_ready() else []


def _start(current: Analysis, subjects: list[str]) -> None:
    settings = current.settings.decoding.model_dump(mode="json")
    title = f"Decoding {', '.join(subjects)}"
    jobs.start("decode", title, project=current.project.id, subjects=subjects, settings=settings)


def _settings(current: Analysis, subject: str, layers: list[str]) -> None:
    old, rois = current.settings.decoding, list(current.project.subject(subject).rois)
    usual = "the feature file" if current.project.dataset.feature_file else DEFAULT_NETWORK
    methods: list[str | None] = [None, *DECODERS.names()]
    with st.form(f"decoder_{current.project.id}_{hash(old)}", border=False):
        left, middle, right = st.columns(3)
        changes = {
            "preset": look.choice(left, "Preset", _PRESETS, old.preset),
            "method": look.choice(
                left, "Regression", {m: m or "As the preset" for m in methods}, old.method
            ),
            "n_voxels": left.number_input(
                "Voxels for each unit", 1, value=old.n_voxels, placeholder="As the preset"
            ),
            "rois": middle.multiselect(
                "ROIs",
                list(dict.fromkeys([*rois, *old.rois])),
                old.rois,
                placeholder="As the preset",
            ),
            "network": middle.text_input(
                "timm network", old.network or "", placeholder=usual
            ).strip()
            or None,
            "layers": middle.multiselect(
                "Layers",
                list(dict.fromkeys([*layers, *old.layers])),
                old.layers,
                placeholder="As the preset",
            ),
            "candidates": look.choice(
                right, "Choose the category among", _CANDIDATES, old.candidates
            ),
            "n_averaged": right.number_input(
                "Test trials averaged", 1, value=old.n_averaged, placeholder="All"
            ),
            "imagined": look.choice(
                right, "Test on", {False: "Seen trials", True: "Imagined trials"}, old.imagined
            ),
        }
        if st.form_submit_button("Apply"):
            current.project.use(current.settings.but(decoding=old.but(**changes)))
            st.rerun()


def _accuracy(decoding: Decoding) -> None:
    n_candidates = decoding.n_candidates
    shown = [("2-way", decoding.n_way(2), 2)]
    if n_candidates >= PAPER_CANDIDATES:
        shown.append(("30-way, exact", decoding.n_way(PAPER_CANDIDATES), PAPER_CANDIDATES))
        shown.append(("30 candidates, one draw", decoding.among_30(), PAPER_CANDIDATES))
    shown.append((f"First of all {n_candidates:,}", decoding.open_set(), n_candidates))
    for column, (label, estimate, n) in zip(st.columns(4), shown, strict=False):
        with column.container(border=True, gap=None):
            st.metric(label, f"{estimate.mean:.3f}")
            st.caption(f"95% {estimate.low:.2f} to {estimate.high:.2f} · chance {1 / n:.2g}")
    look.show_notes(
        [
            "n-way accuracy is how often the true category beats n - 1 random others. "
            f"Recipe: {decoding.info['description']}.",
            *decoding.info["notes"],
        ]
    )
    by_ways, by_trials = st.columns(2, gap="large")
    with by_ways:
        ways = sorted(
            {min(n, n_candidates) for n in (2, 3, 5, 10, 30, 100, 300, 1000, 3000, n_candidates)}
        )
        rows = [(n, *decoding.n_way(n)) for n in ways]
        figure = _curve(rows, [1 / n for n in ways]).update_xaxes(type="log", tickvals=ways)
        look.show_chart(figure, "Number of candidates (n)", "n-way accuracy", 280)
    with by_trials:
        if rows := decoding.arrays["curve"].tolist():
            figure = _curve(rows, [0.5] * len(rows)).update_yaxes(range=[0.45, 1.02])
            look.show_chart(figure, "Test trials averaged", "2-way accuracy", 280)
        else:
            st.caption("With repeated test trials, accuracy by trials averaged would show here.")


def _curve(rows: list[tuple[int, float, float, float]], chance: list[float]) -> go.Figure:
    table = pd.DataFrame(rows, columns=["x", "mean", "low", "high"])
    errors = {"array": table["high"] - table["mean"], "arrayminus": table["mean"] - table["low"]}
    figure = go.Figure()
    figure.add_scatter(
        x=table["x"],
        y=table["mean"],
        error_y={**errors, "thickness": 1},
        name="Accuracy, 95% interval",
        line_color=look.ACCENT,
    )
    return figure.add_scatter(
        x=table["x"],
        y=chance,
        mode="lines",
        name="Chance",
        line={"dash": "dash", "color": look.WARM},
    )


def _images(current: Analysis, decoding: Decoding) -> None:
    nouns, stimuli = wordnet(), current.project.dataset.stimuli
    st.subheader("Each image's candidates", anchor=False)
    truths = dict(zip(decoding.stimuli, decoding.info["truths"], strict=True))
    name = context.image()
    if name in truths:
        picture, bars = st.columns([1, 3], gap="large", vertical_alignment="center")
        with picture:
            if name in stimuli:
                look.show_picture(stimuli[name])
            rank = f"{decoding.true_rank(name):,} of {decoding.n_candidates:,}"
            st.caption(f"{look.plain(nouns.name(truths[name]))} ranks {rank}.")
        with bars:
            ranked = decoding.ranked(name)
            figure = go.Figure(
                go.Bar(
                    x=[candidate.similarity for candidate in ranked],
                    y=[f"{n}. {nouns.name(c.wnid)}" for n, c in enumerate(ranked, 1)],
                    orientation="h",
                    textposition="outside",
                    cliponaxis=False,
                    marker_color=[
                        look.ACCENT if c.wnid == truths[name] else look.MUTED for c in ranked
                    ],
                    text=[
                        "" if c.confidence is None else f"confidence {c.confidence:.0%}"
                        for c in ranked
                    ],
                )
            ).update_yaxes(autorange="reversed")
            look.show_chart(
                figure, "Correlation with the decoded features", "Candidate (true in teal)"
            )
    confidence = st.column_config.ProgressColumn(format="%.2f", min_value=0, max_value=1)
    st.dataframe(
        context.remember(_rankings, decoding),
        column_config={"Confidence": confidence},
        hide_index=True,
        height=280,
    )
    whose = (str(current.subject), current.project.dataset.simulated)
    look.offer_download(
        "Decoded categories (CSV)",
        lambda: to_csv(categories_table(decoding, *whose)),
        "categories.csv",
    )


def _rankings(decoding: Decoding) -> pd.DataFrame:
    nouns, rows = wordnet(), []
    for stimulus, truth in zip(decoding.stimuli, decoding.info["truths"], strict=True):
        best, *others = decoding.ranked(stimulus, 4)
        rows.append(
            {
                "Stimulus": stimulus,
                "True category": nouns.name(truth),
                "Its rank": decoding.true_rank(stimulus),
                "Decoded": nouns.name(best.wnid),
                "Confidence": best.confidence,
                "Then": ", ".join(nouns.name(other.wnid) for other in others),
            }
        )
    return pd.DataFrame(rows)


def _subjects(current: Analysis) -> None:
    if len(current.project.dataset.subject_names) < 2:
        return
    st.subheader("Every subject", anchor=False)
    table, waiting = context.remember(_every_subject, current)
    st.dataframe(table, hide_index=True)
    if waiting and st.button(look.plain(f"Decode {', '.join(waiting)}")):
        _start(current, waiting)


def _every_subject(current: Analysis) -> tuple[pd.DataFrame, list[str]]:
    """The scores of those that are decoded, and the names of the others."""
    project, names = current.project, current.project.dataset.subject_names
    found = {name: project.decodings.find(name, current.settings.decoding) for name in names}
    done = {name: one for name, one in found.items() if one}
    if pooled := combine_subjects(list(done.values())):
        done["Pooled (mean similarity)"] = pooled
    rows = [
        {"Subject": name}
        | {f"{n}-way [95% interval]": str(one.n_way(n)) for n in (2, 30) if n <= one.n_candidates}
        | {"First of all": str(one.open_set())}
        for name, one in done.items()
    ]
    return pd.DataFrame(rows), [name for name in names if name not in done]
