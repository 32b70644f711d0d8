"""Weight and searchlight maps, on slices or on a surface that can be turned."""

import io
import zipfile
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from voxelsight.core.arrays import Floats
from voxelsight.core.mvpa import Points, Surface, Volume
from voxelsight.core.mvpa.outcome import Outcome
from voxelsight.core.mvpa.slices import UprightMap
from voxelsight.pages import look

_KINDS = {"activations": "Activation pattern", "weights": "Weights"}
_MEANINGS = {
    "activations": "How each feature varies with the condition's score (Haufe et al. 2014). Read "
    "this map, and not the weights, for where the signal is.",
    "weights": "What the classifier multiplies each feature by, as a mean over folds. A large "
    "weight may only cancel noise.",
}
_VIEWS = {2: "Axial", 1: "Coronal", 0: "Sagittal"}
_AXES = ("x, left to right (mm)", "y, back to front (mm)", "z, upwards (mm)")
_EYES = {
    "Below": (0, -0.01, -2.0),
    "Left": (-2.0, 0, 0),
    "Right": (2.0, 0, 0),
    "Behind": (0, -2.0, 0),
    "Above": (0, -0.01, 2.0),
}
_N_SLICES = 4
_DRAWN_WIDTH = 800  # pixels, on a laptop
_GAP = 6  # mm between the drawn hemispheres
_SIGNED = ["#1f5fbf", "#8fc1f0", "#f4f4f2", "#f5b27a", "#c2361b"]
_HOT = ["#8f1d21", "#e8590c", "#ffe066"]


class _Map(NamedTuple):
    values: Floats
    is_shown: Any
    title: str
    limits: tuple[float, float]
    colours: list[str]

    def colour_axis(self) -> dict[str, Any]:
        bar = {"title": {"text": self.title, "side": "right"}, "thickness": 12, "len": 0.85}
        low, high = self.limits
        return {"colorscale": self.colours, "cmin": low, "cmax": high, "colorbar": bar}


def show_weights(outcome: Outcome) -> None:
    if not (maps := outcome.maps()):
        look.empty_state("This model is not linear, so it has no weight for each voxel.")
        return
    left, middle, right = st.columns(3)
    kind = look.choice(left, "Map", _KINDS, "activations")
    row = look.choice(middle, "Condition", dict(enumerate(outcome.conditions)), 0)
    share = right.slider("Strongest part shown", 5, 100, 100, 5, "%d%%") / 100
    values = maps[kind][0][row]
    sizes = np.abs(values)
    limit = float(sizes.max()) or 1
    is_shown = (sizes >= np.quantile(sizes, 1 - share)) & (sizes > 0)
    _draw(outcome, _Map(values, is_shown, _KINDS[kind], (-limit, limit), _SIGNED), kind)
    look.show_notes(
        [f"{_MEANINGS[kind]} The map is not tested for significance.", *outcome.info["notes"]]
    )


def show_searchlight(outcome: Outcome) -> None:
    found, chance = outcome.searchlight, outcome.info["chance"]
    low = found.threshold
    if low is None or st.toggle("Show all above chance, significant or not"):
        low = chance
    limits = (low, max(float(found.scores.max()), low + 0.01))
    if not (is_shown := found.scores > low + 1e-9).any():
        st.caption("Nothing lies above the threshold.")
    _draw(outcome, _Map(found.scores, is_shown, "Balanced accuracy", limits, _HOT), "searchlight")


def _draw(outcome: Outcome, drawn: _Map, kind: str) -> None:
    geometry = outcome.geometry
    if isinstance(geometry, Volume):
        _slices(geometry, drawn)
    elif isinstance(geometry, Surface):
        _surface(geometry, drawn)
    elif isinstance(geometry, Points):
        _points(geometry, drawn)
    else:
        look.empty_state(
            "These files do not say where their features lie. Give an HDF5 file its mask, or "
            "voxels.csv the columns x, y and z."
        )
    form = {Volume: "NIfTI", Surface: "GIFTI"}.get(type(geometry), "CSV")
    look.offer_download(f"Maps ({form}, zipped)", partial(_archive, outcome), f"{kind}-maps.zip")


def _archive(outcome: Outcome) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in outcome.files().items():
            archive.writestr("simulated-" * outcome.info["simulated"] + name, content)
    return buffer.getvalue()


def _slices(volume: Volume, drawn: _Map) -> None:
    whole = UprightMap(volume, drawn.values)
    left, right = st.columns([1, 2])
    axis = look.choice(left, "View", _VIEWS, 2)
    position = whole.peak(axis)
    if len(positions := whole.positions(axis)) > _N_SLICES:
        position = right.select_slider(f"Slices around {'xyz'[axis]} (mm)", positions, position)
    slices = whole.around(axis, position, _N_SLICES, drawn.is_shown)
    across, up = (title for other, title in enumerate(_AXES) if other != axis)
    greys = {"zmin": min(volume.background.min(), 0), "zmax": volume.background.max() * 1.3}
    traces, layout = [], {"coloraxis": drawn.colour_axis()}
    for number, one in enumerate(slices):
        suffix = str(number + 1) if number else ""
        place = {
            "type": "heatmap",
            "x": one.across,
            "y": one.up,
            "xaxis": f"x{suffix}",
            "yaxis": f"y{suffix}",
        }
        quiet = {"colorscale": "gray", "showscale": False, "hoverinfo": "skip"}
        hover = {
            "hoverongaps": False,
            "hovertemplate": "%{x:.0f}, %{y:.0f}: %{z:.3g}<extra></extra>",
        }
        traces.append({**place, **greys, **quiet, "z": one.background})
        traces.append({**place, **hover, "z": one.values, "coloraxis": "coloraxis"})
        bare = {"showgrid": False, "zeroline": False, "constrain": "domain"}
        domain = [number / len(slices), (number + 0.95) / len(slices)]
        title = f"{across}<br><b>{'xyz'[axis]} = {one.position:g} mm</b>"
        layout[f"xaxis{suffix}"] = {
            **bare,
            "domain": domain,
            "anchor": f"y{suffix}",
            "title": title,
        }
        layout[f"yaxis{suffix}"] = {
            **bare,
            **({"showticklabels": False} if number else {"title": up}),
            "anchor": f"x{suffix}",
            "scaleanchor": f"x{suffix}",
        }
    tallness = (np.ptp(slices[0].up) + 1) / (np.ptp(slices[0].across) + 1) / len(slices)
    height = int(np.clip(150 + _DRAWN_WIDTH * tallness, 260, 480))
    look.show_figure(go.Figure(traces, layout), height)


def _surface(surface: Surface, drawn: _Map) -> None:
    left, right = st.columns(2)
    view = look.choice(left, "Seen from", {name: name for name in _EYES}, "Below")
    sides = {(0, 1): "Both", (0,): "Left", (1,): "Right"}
    options = {key: name for key, name in sides.items() if set(key) <= set(surface.hemispheres)}
    chosen = look.choice(right, "Hemispheres", options, None)
    values, is_shown = np.moveaxis(surface.spread(np.stack([drawn.values, drawn.is_shown])), 2, 0)
    figure = go.Figure()
    for side in chosen:
        x, y, z = surface.inflated[side].T
        x = x - (x.min() - _GAP / 2 if side else x.max() + _GAP / 2)
        is_lit = is_shown[side][surface.faces[side]].any(axis=1)
        folds = {"intensity": surface.depth[side], "colorscale": ["#d5d9de", "#6f7680"]}
        layers = [
            (~is_lit, {**folds, "showscale": False, "hoverinfo": "skip"}),
            (
                is_lit,
                {
                    "intensity": values[side],
                    "coloraxis": "coloraxis",
                    "hovertemplate": "%{intensity:.3g}<extra></extra>",
                },
            ),
        ]
        for faces, style in layers:
            if faces.any():
                i, j, k = surface.faces[side][faces].T
                lighting = {"ambient": 0.75, "diffuse": 0.4, "specular": 0.05}
                figure.add_mesh3d(x=x, y=y, z=z, i=i, j=j, k=k, lighting=lighting, **style)
    hidden = {f"{axis}axis": {"visible": False} for axis in "xyz"}
    camera = {"eye": dict(zip("xyz", _EYES[view], strict=True))}
    scene = {**hidden, "camera": camera, "aspectmode": "data", "dragmode": "orbit"}
    look.show_figure(figure.update_layout(scene=scene, coloraxis=drawn.colour_axis()), 460)
    st.caption(
        "Drag to turn the inflated fsaverage5 surface, and scroll to zoom. Sulci are dark. A "
        "triangle is coloured if any of its corners is."
    )


def _points(points: Points, drawn: _Map) -> None:
    x, y, z = points.coordinates[drawn.is_shown].T
    marker = {"size": 3, "color": drawn.values[drawn.is_shown], "coloraxis": "coloraxis"}
    figure = go.Figure(go.Scatter3d(x=x, y=y, z=z, mode="markers", marker=marker))
    scene = {f"{axis}axis_title": f"{axis} (mm)" for axis in "xyz"}
    look.show_figure(figure.update_layout(scene=scene, coloraxis=drawn.colour_axis()), 460)
