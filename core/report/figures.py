"""The paper's figures 3 to 8, for any result sets, and a method's loss curves."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import plotly.graph_objects as go
from PIL import Image, ImageDraw, ImageFont

from voxelsight.core.arrays import Picture
from voxelsight.core.evaluation.intervals import bootstrap_mean
from voxelsight.core.evaluation.scores import MEASURES, N_DRAWS
from voxelsight.core.pictures import read_mosaic
from voxelsight.core.reconstruction.journal import HELD_OUT, Curves, best_step
from voxelsight.core.report.style import ACCENT, CHANCE, COLOURS, INK, MUTED, WARM, chart_text
from voxelsight.core.report.tables import Scoreboard, metric_name

_MOST_BARS = 400
_TILE, _GAP, _LABEL_HEIGHT = 160, 4, 30


def n_way_figure(board: Scoreboard, measure: str, sampled: bool = False) -> go.Figure:
    """Figures 7 and 8: identification accuracy with 95% intervals over stimuli, and chance."""
    figure = go.Figure()
    ways = next(iter(board.scores.values())).ways
    for (name, scores), colour in zip(board.scores.items(), cycle(COLOURS)):
        accuracy = scores.sampled_n_way if sampled else scores.n_way
        means, lows, highs = (
            np.array([bootstrap_mean(accuracy(measure, n)) for n in ways]).reshape(-1, 3).T
        )
        figure.add_bar(
            name=chart_text(name),
            x=[f"{n}-way" for n in ways],
            y=means,
            error_y={
                "array": highs - means,
                "arrayminus": means - lows,
                "color": INK,
                "thickness": 1.5,
                "width": 3,
            },
            marker_color=colour,
            hovertemplate="%{y:.3f}",
        )
    for position, n in enumerate(ways):
        figure.add_shape(
            type="line",
            x0=position - 0.46,
            x1=position + 0.46,
            y0=1 / n,
            y1=1 / n,
            line={"dash": "dash", "color": CHANCE, "width": 1.5},
            name="Chance",
            showlegend=position == 0,
        )
    how = f"sampled {N_DRAWS} times" if sampled else "exact"
    figure.update_xaxes(title_text=f"Identification by {MEASURES[measure]} ({how})")
    return figure.update_yaxes(title_text="Accuracy", range=[0, 1.02])


def change_figure(board: Scoreboard, metric: str) -> go.Figure:
    """Figures 4 and 6: each picture's percent change from its reconstruction.

    With too many pictures for a bar each, each set gets a box.
    """
    figure = go.Figure()
    colours = dict(zip(board.scores, cycle(COLOURS)))
    table = board.percent_changes(metric)
    has_bars = table.size <= _MOST_BARS
    for name, changes in table.items():
        common = {"name": chart_text(name), "y": changes, "marker_color": colours[str(name)]}
        if has_bars:
            stimuli = [chart_text(stimulus) for stimulus in changes.index]
            figure.add_bar(x=stimuli, hovertemplate="%{x}: %{y:+.1f}%", **common)
        else:
            figure.add_box(boxpoints=False, **common)
    figure.add_hline(0, line={"color": MUTED, "width": 1})
    better = "lower" if metric == "rmse" else "higher"
    figure.update_layout(showlegend=has_bars)
    figure.update_xaxes(title_text="Stimulus" if has_bars else "Result set", type="category")
    return figure.update_yaxes(
        title_text=f"Change in {metric_name(metric)}, % ({better} is better)"
    )


def loss_figures(curves: Curves) -> tuple[go.Figure, go.Figure]:
    """The latest stage's losses; and each search for the stop, with the step that it chose."""
    losses, search = go.Figure(), go.Figure()
    stage, latest = list(curves.items())[-1]
    names = [name for name in latest[0] if name not in ("step", HELD_OUT)]
    for name, colour in zip(names, cycle(COLOURS[1:])):
        steps, values = ([entry[key] for entry in latest] for key in ("step", name))
        losses.add_scatter(x=steps, y=values, name=chart_text(name), line_color=colour)
    losses.update_xaxes(title_text=f"Step of {chart_text(stage)}")
    searches = [curve for curve in curves.values() if HELD_OUT in curve[0]]
    for curve in searches:
        steps, values = ([entry[key] for entry in curve] for key in ("step", HELD_OUT))
        search.add_scatter(x=steps, y=values, line_color=ACCENT, name="", showlegend=False)
        best = steps.index(best_step(curve))
        search.add_scatter(
            x=[steps[best]],
            y=[values[best]],
            mode="markers",
            marker={"color": WARM, "size": 11},
            name="Where to stop",
            showlegend=curve is searches[0],
        )
    search.update_xaxes(title_text="Step").update_yaxes(title_text="Held-out pixel correlation")
    return losses.update_yaxes(title_text="Loss", rangemode="tozero"), search


def plate(board: Scoreboard, stimuli: Sequence[str]) -> Picture:
    """Figures 3 and 5A: the stimuli in one row, and each set in a row below."""
    rows = {"Stimulus": [board.stimulus_files[name] for name in stimuli]}
    rows |= {one.name: [(one.pictures.files[name],) for name in stimuli] for one in board.sets}
    row_height = _LABEL_HEIGHT + _TILE
    size = (max(len(stimuli), 3) * (_TILE + _GAP) + _GAP, len(rows) * row_height + _GAP)
    sheet = Image.new("RGB", size, "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(17)
    for row, (label, blocks) in enumerate(rows.items()):
        pen.text((_GAP, row * row_height + 7), label, "black", font)
        for column, files in enumerate(blocks):
            corner = (_GAP + column * (_TILE + _GAP), row * row_height + _LABEL_HEIGHT)
            sheet.paste(Image.fromarray(read_mosaic(files, _TILE)), corner)
    if board.simulated:
        pen.text((size[0] - _GAP, 7), "Simulated data", WARM, font, anchor="ra")
    return np.asarray(sheet)
