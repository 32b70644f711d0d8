"""What all figures share."""

import plotly.graph_objects as go

COLOURS = ("#8a94a6", "#0f8b8d", "#e07a2f", "#7a5cc4", "#c8446e", "#3d7dd8", "#6a9a23", "#b08a12")
"""For picture versions in order: the reconstruction is grey, the enhanced picture teal."""

MUTED, ACCENT, WARM = COLOURS[:3]
INK, CHANCE = "#6f7a8a", "#e5383b"
"""For error bars and chance lines: they show on light and dark, and on any bar."""
CHART_CONFIG = {"displaylogo": False, "toImageButtonOptions": {"format": "svg"}}


def chart_text(text: object) -> str:
    """Escape users' text for Plotly, which reads a subset of HTML."""
    return str(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def finish(figure: go.Figure, height: int, simulated: bool) -> go.Figure:
    """Give a figure the common margins and legend, and mark it if its data are simulated."""
    figure.update_layout(
        height=height,
        margin={"l": 10, "r": 10, "t": 44 if simulated else 36, "b": 10},
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "title": None},
    )
    if simulated:
        corner = {"xref": "paper", "yref": "paper", "x": 1, "y": 1, "yanchor": "bottom"}
        figure.add_annotation(
            text="Simulated data", yshift=22, font_color=WARM, showarrow=False, **corner
        )
    return figure
