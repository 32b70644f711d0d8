"""Figures of decoding results, and of a VAE's training and latent space."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
from plotly.colors import hex_to_rgb

from voxelsight.core.meg.results import Decoding, Timecourse, estimate
from voxelsight.core.report.style import ACCENT, MUTED, WARM, chart_text

CLASS_COLOURS = (WARM, ACCENT)
DIVERGING = [[0, WARM], [0.5, "rgba(138, 148, 166, 0.12)"], [1, ACCENT]]
_MOST_NUMBERED_SUBJECTS = 18
_N_SHOWN_DIMENSIONS = 8


def row_title(decoding: Decoding) -> str:
    return f"{decoding.info['title']} · {decoding.info['settings']['evaluation']}"


def ranking(decodings: Sequence[Decoding], measure: str) -> go.Figure:
    """Each result's mean over subjects, with its interval."""
    figure = go.Figure()
    for evaluation, colour in (("across", ACCENT), ("within", MUTED)):
        own = [one for one in decodings if one.info["settings"]["evaluation"] == evaluation]
        mean, low, high = np.reshape([estimate(one.info, measure) for one in own], (-1, 3)).T
        figure.add_scatter(
            x=mean,
            y=_rows(own),
            error_x={"array": high - mean, "arrayminus": mean - low, "thickness": 1.5},
            mode="markers",
            marker={"color": colour, "size": 10},
            name=f"{evaluation.capitalize()} subjects, 95% interval",
            hovertemplate="%{y}: %{x:.3f}<extra></extra>",
        )
    figure.update_yaxes(categoryarray=_rows(decodings), autorange="reversed")
    return figure.update_layout(showlegend=True, shapes=[_chance("x")])


def methods_by_subjects(decodings: Sequence[Decoding], measure: str) -> go.Figure:
    names = [chart_text(subject["name"]) for subject in decodings[0].info["subjects"]]
    heatmap = go.Heatmap(
        z=[[subject[measure] for subject in one.info["subjects"]] for one in decodings],
        x=names,
        y=_rows(decodings),
        zmin=0,
        zmax=1,
        colorscale=DIVERGING,
        showscale=len(names) > _MOST_NUMBERED_SUBJECTS,
        texttemplate="%{z:.2f}" if len(names) <= _MOST_NUMBERED_SUBJECTS else "",
        xgap=2,
        ygap=2,
        hovertemplate="%{y}, %{x}: %{z:.3f}<extra></extra>",
    )
    figure = go.Figure(heatmap).update_xaxes(type="category")
    return figure.update_yaxes(autorange="reversed", showgrid=False)


def gap(within: Decoding, across: Decoding, measure: str) -> go.Figure:
    """Each subject under a decoder trained on itself, and under one trained on the others."""
    names = [chart_text(subject["name"]) for subject in within.info["subjects"]]
    own, others = ([s[measure] for s in one.info["subjects"]] for one in (within, across))
    figure = go.Figure().add_scatter(
        x=[x for name in names for x in (name, name, None)],
        y=[y for pair in zip(own, others, strict=True) for y in (*pair, None)],
        mode="lines",
        line={"color": MUTED, "width": 1},
        showlegend=False,
    )
    for name, values, colour in (("Within", own, MUTED), ("Across", others, ACCENT)):
        marker = {"color": colour, "size": 10}
        figure.add_scatter(x=names, y=values, mode="markers", marker=marker, name=name)
    return figure.update_xaxes(type="category").update_layout(shapes=[_chance("y")])


def timecourse(result: Timecourse) -> go.Figure:
    times, (mean, low, high) = result.arrays["times"], result.arrays["auc"].T
    figure = go.Figure().add_scatter(
        x=np.concatenate([times, times[::-1]]),
        y=np.concatenate([high, low[::-1]]),
        fill="toself",
        fillcolor=f"rgba{(*hex_to_rgb(ACCENT), 0.18)}",
        mode="none",
        name="95% interval",
        hoverinfo="skip",
    )
    figure.add_scatter(x=times, y=mean, line_color=ACCENT, name="Mean")
    return figure.update_layout(shapes=[_chance("y")])


def training_curve(decoding: Decoding, term: str) -> go.Figure:
    """``term`` is ``bce`` or ``kl``."""
    steps, bce, kl, _ = decoding.arrays["vae_curves"].T
    figure = go.Figure(go.Scatter(x=steps, y=bce if term == "bce" else kl, line_color=ACCENT))
    return (
        figure.update_yaxes(type="log", dtick=1, exponentformat="power") if term == "kl" else figure
    )


def latent_distributions(decoding: Decoding) -> go.Figure:
    """The dimensions in which the classes' posterior means lie farthest apart."""
    latents, labels = decoding.arrays["vae_latents"], decoding.arrays["vae_labels"]
    by_class = [latents[labels == label] for label in (0, 1)]
    distances = np.abs(by_class[1].mean(axis=0) - by_class[0].mean(axis=0))
    separations = distances / np.maximum(latents.std(axis=0), 1e-12)
    shown = np.argsort(-separations)[:_N_SHOWN_DIMENSIONS]
    figure = go.Figure()
    for label, side in enumerate(("negative", "positive")):
        figure.add_violin(
            x=np.tile(shown + 1, len(by_class[label])),
            y=by_class[label][:, shown].ravel(),
            side=side,
            line={"color": CLASS_COLOURS[label], "width": 1},
            meanline_visible=True,
            points=False,
            name=chart_text(decoding.info["classes"][label]),
        )
    return figure.update_xaxes(type="category").update_layout(violinmode="overlay", violingap=0.1)


def latent_use(decoding: Decoding) -> go.Figure:
    kl = np.sort(decoding.arrays["vae_kl"])[::-1]
    figure = go.Figure(go.Bar(x=np.arange(len(kl)) + 1, y=kl, marker_color=ACCENT))
    return figure.update_yaxes(range=[0, max(float(kl[0]) * 1.05, 0.1)])


def _rows(decodings: Sequence[Decoding]) -> list[str]:
    return [chart_text(row_title(decoding)) for decoding in decodings]


def _chance(axis: str) -> dict[str, object]:
    other = "y" if axis == "x" else "x"
    ends = {
        f"{axis}0": 0.5,
        f"{axis}1": 0.5,
        f"{other}0": 0,
        f"{other}1": 1,
        f"{other}ref": "paper",
    }
    return {"type": "line", "line": {"dash": "dash", "color": WARM, "width": 1}, **ends}
