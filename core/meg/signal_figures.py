"""Figures of evoked responses, spectra and sensor maps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import plotly.graph_objects as go

from voxelsight.core.arrays import Floats, Indices
from voxelsight.core.meg.results import Overview
from voxelsight.core.meg.score_figures import CLASS_COLOURS, DIVERGING
from voxelsight.core.report.style import MUTED, chart_text

_LEAST_TO_INTERPOLATE = 12
_MAP_SIDE = 72
_RIM = 1.12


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

    def sensor_maps(self, sample: int) -> list[go.Figure]:
        """Each class, on one colour scale, and their difference; nose up.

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
        shared, own = np.abs(values[:2]).max(), np.abs(values[2]).max()
        limits = (shared, shared, own)
        return [_head(sites, row, limit) for row, limit in zip(values, limits, strict=True)]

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


def _head(sites: Floats, values: Floats, limit: float) -> go.Figure:
    colorbar = {"thickness": 8, "len": 0.7, "exponentformat": "power", "nticks": 4}
    scale = {"colorscale": DIVERGING, "cmin": -limit, "cmax": limit, "colorbar": colorbar}
    figure = go.Figure(layout={"coloraxis": scale, "showlegend": False})
    marker = {"size": 26, "color": values, "coloraxis": "coloraxis", "line_width": 1}
    if len(sites) >= _LEAST_TO_INTERPOLATE:
        axis = np.linspace(-_RIM, _RIM, _MAP_SIDE)
        field = _interpolated(sites, values, axis)
        figure.add_heatmap(x=axis, y=axis, z=field, coloraxis="coloraxis", hoverinfo="skip")
        marker = {"size": 3, "color": MUTED}
    figure.add_scatter(
        x=sites[:, 0],
        y=sites[:, 1],
        mode="markers",
        marker=marker,
        customdata=values,
        hovertemplate="%{customdata:.3g}<extra></extra>",
    )
    rim = _RIM * np.exp(1j * np.linspace(np.pi / 2, 2.5 * np.pi, 90))
    outline = np.append(rim, [np.nan, -0.12 + 1.11j, 1.28j, 0.12 + 1.11j])
    figure.add_scatter(x=outline.real, y=outline.imag, line_color=MUTED, hoverinfo="skip")
    figure.update_xaxes(visible=False)
    return figure.update_yaxes(visible=False, scaleanchor="x")


def _interpolated(sites: Floats, values: Floats, axis: Floats) -> Floats:
    """Inverse-distance weighting, which never overshoots; blank far from every sensor."""
    grid = np.stack(np.meshgrid(axis, axis), axis=-1)
    squared = ((grid[:, :, None] - sites) ** 2).sum(axis=-1)
    spacing = 1 / len(sites)
    weights = (squared + spacing) ** -3
    field = weights @ values / weights.sum(axis=-1)
    is_shown = ((grid**2).sum(axis=-1) <= _RIM**2) & (squared.min(axis=-1) < 9 * spacing)
    return np.where(is_shown, field, np.nan).astype(np.float32)
