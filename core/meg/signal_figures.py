"""Figures of evoked responses, spectra and sensor maps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import plotly.graph_objects as go

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.meg.results import Overview
from voxelsight.core.meg.score_figures import CLASS_COLOURS, DIVERGING
from voxelsight.core.report.style import MUTED, chart_text

_LEAST_TO_INTERPOLATE = 12
_MAP_SIDE = 72
_RIM, _PITCH = 1.12, 2.7


@dataclass(frozen=True)
class Signals:
    """One kind of sensor in one subject or, if ``subject`` is None, in the mean of them all."""

    overview: Overview
    kind: str
    subject: int | None = None

    @cached_property
    def evoked(self) -> Floats:
        """Shape (2, n_channels, n_times); 0 for a channel that no chosen subject can use."""
        return np.nan_to_num(self._chosen(self.overview.arrays["evoked"][:, :, self._picks]))

    @property
    def times(self) -> Floats:
        return self.overview.arrays["times"]

    @property
    def channels(self) -> list[str]:
        return [self.overview.info["channels"][pick] for pick in self._picks]

    @property
    def has_positions(self) -> bool:
        return bool(np.isfinite(self._positions).any())

    def peak(self) -> tuple[int, int]:
        """The channel and the sample at which the classes differ most."""
        difference = np.abs(self.evoked[1] - self.evoked[0])
        channel, sample = np.unravel_index(difference.argmax(), difference.shape)
        return int(channel), int(sample)

    def responses(self, channel: int) -> go.Figure:
        return self._by_class(self.times, self.evoked[:, channel])

    def spectra(self) -> go.Figure:
        kind = self.overview.info["kinds"].index(self.kind)
        power = self._chosen(self.overview.arrays["power"][:, :, kind])
        figure = self._by_class(self.overview.arrays["frequencies"][1:], power[:, 1:])
        return figure.update_yaxes(type="log")

    def differences(self) -> go.Figure:
        """The second class less the first, at every channel and time."""
        heatmap = go.Heatmap(
            z=self.evoked[1] - self.evoked[0],
            x=self.times,
            y=list(map(chart_text, self.channels)),
            zmid=0,
            colorscale=DIVERGING,
            colorbar={"thickness": 10, "exponentformat": "power"},
        )
        return go.Figure(heatmap).update_yaxes(type="category", showgrid=False)

    def sensor_maps(self, sample: int) -> go.Figure:
        """Each class and their difference, on one colour scale; nose up.

        Gradiometers point in different directions, so each pair is shown by its length.
        """
        first, second = self.evoked[:, :, sample]
        is_placed = np.isfinite(self._positions).all(axis=1)
        values = np.array([first, second, second - first], np.float64)[:, is_placed]
        sites, owners = np.unique(self._positions[is_placed].round(4), axis=0, return_inverse=True)
        members = owners.ravel() == np.arange(len(sites))[:, None]
        if self.kind == "grad":
            values = np.sqrt(values**2 @ members.T)
        else:
            values = values @ members.T / members.sum(axis=1)
        names = list(map(chart_text, self.overview.info["classes"]))
        return _heads(sites, values, [*names, f"{names[1]} less {names[0]}"])

    @cached_property
    def _picks(self) -> Indices:
        return np.flatnonzero(np.array(self.overview.info["channel_kinds"]) == self.kind)

    @property
    def _positions(self) -> Floats:
        return self.overview.arrays["positions"][self._picks]

    def _chosen(self, by_subject: Floats) -> Floats:
        if self.subject is not None:
            return np.asarray(by_subject[self.subject])
        is_known = np.isfinite(by_subject)
        return np.asarray(np.nansum(by_subject, axis=0) / np.maximum(is_known.sum(axis=0), 1))

    def _by_class(self, x: Floats, rows: Floats) -> go.Figure:
        figure = go.Figure()
        for name, row, colour in zip(
            self.overview.info["classes"], rows, CLASS_COLOURS, strict=True
        ):
            figure.add_scatter(x=x, y=row, name=chart_text(name), line_color=colour)
        return figure.update_yaxes(exponentformat="power")


def _heads(sites: Floats, values: Floats, titles: list[str]) -> go.Figure:
    """Heads side by side on one pair of axes, which a browser draws sooner than three figures."""
    middles = _PITCH * np.arange(len(values))
    traces: list[dict[str, Any]] = []
    marker = {"size": 26, "color": values.ravel(), "coloraxis": "coloraxis"}
    if len(sites) >= _LEAST_TO_INTERPOLATE:
        axis = np.linspace(-_RIM, _RIM, _MAP_SIDE)
        shared = {"type": "heatmap", "y": axis, "coloraxis": "coloraxis", "hoverinfo": "skip"}
        fields = zip(middles, _interpolated(sites, values, axis), strict=True)
        traces += [{"x": axis + middle, "z": field, **shared} for middle, field in fields]
        marker = {"size": 3, "color": MUTED}
    rim = _RIM * np.exp(1j * np.linspace(np.pi / 2, 2.5 * np.pi, 90))
    outline = np.append(rim, [np.nan, -0.12 + 1.11j, 1.28j, 0.12 + 1.11j, np.nan])
    lines, dots = ((middles[:, None] + points).ravel() for points in (outline, sites @ [1, 1j]))
    hover = {"customdata": values.ravel(), "hovertemplate": "%{customdata:.3g}<extra></extra>"}
    traces += [
        {"x": lines.real, "y": lines.imag, "line": {"color": MUTED}, "hoverinfo": "skip"},
        {"x": dots.real, "y": dots.imag, "mode": "markers", "marker": marker, **hover},
    ]
    colorbar = {"thickness": 10, "exponentformat": "power"}
    limit = np.abs(values).max()
    layout = {
        "coloraxis": {"colorscale": DIVERGING, "cmin": -limit, "cmax": limit, "colorbar": colorbar},
        "xaxis": {"tickvals": middles, "ticktext": titles, "tickfont": {"size": 15}, "ticks": ""},
        "yaxis": {"visible": False, "scaleanchor": "x"},
        "showlegend": False,
    }
    return go.Figure(traces, layout)


def _interpolated(sites: Floats, values: Floats, axis: Floats) -> Floats:
    """Inverse-distance weighting, which never overshoots; blank far from every sensor."""
    grid = axis + 1j * axis[:, None]
    squared = np.abs(grid[..., None] - sites @ [1, 1j]) ** 2
    spacing = 1 / len(sites)
    weights = (squared + spacing) ** -3
    fields = np.moveaxis(weights @ values.T, -1, 0) / weights.sum(axis=-1)
    is_shown = (np.abs(grid) <= _RIM) & (squared.min(axis=-1) < 9 * spacing)
    return np.where(is_shown, fields, np.nan).astype(np.float32)
