"""Sweeps of subject, ROI, layer and method, as heat maps."""

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from voxelsight.core.decoding import DECODERS
from voxelsight.core.picture_sets import sentences
from voxelsight.core.pipeline import Analysis, Sweep
from voxelsight.core.pipeline.decodings import ALL_VOXELS
from voxelsight.core.tables import to_csv
from voxelsight.pages import context, jobs, look

_VIEWS = {
    "layer": ("subject", "ROI x layer, for one subject"),
    "subject": ("layer", "ROI x subject, for one layer"),
}


def render(current: Analysis, layers: list[str]) -> None:
    project, sweep = current.project, current.project.record.sweep
    if not layers:
        look.empty_state("Decode one subject first; that finds out which layers there are.")
        return
    with st.expander("Choose what to sweep", expanded=sweep is None):
        _form(current, layers, sweep)
    if sweep is None:
        return
    table = context.remember(project.decodings.sweep_table, sweep)
    if len(table) < (n_cells := project.decodings.n_cells(sweep)):
        st.caption(f"{len(table)} of {n_cells} cells are decoded.")
        if st.button("Decode the rest", disabled=jobs.is_running("sweep")):
            _start(current, sweep)
    if not table.empty:
        _heat_maps(table, sweep)
        look.show_notes(sentences([caveat]) for caveat in table["caveats"].unique() if caveat)
        look.offer_download("Sweep (CSV)", lambda: to_csv(table), "sweep.csv")


def _start(current: Analysis, sweep: Sweep) -> None:
    jobs.start("sweep", "Sweeping", project=current.project.id, cells=sweep.model_dump(mode="json"))


def _form(current: Analysis, layers: list[str], last: Sweep | None) -> None:
    project = current.project
    subjects = project.dataset.subject_names
    rois = ["", *project.subject(str(current.subject)).rois]
    offered = {"subjects": subjects, "rois": rois, "layers": layers, "methods": DECODERS.names()}
    usual = {**offered, "layers": layers[-3:], "methods": ["lr", "slr"]}
    with st.form(f"sweep_{project.id}", border=False):
        chosen = {
            name: st.multiselect(
                "ROIs" if name == "rois" else name.capitalize(),
                options,
                [
                    value
                    for value in (getattr(last, name) if last else usual[name])
                    if value in options
                ],
                format_func=lambda value: value or ALL_VOXELS,
            )
            for name, options in offered.items()
        }
        st.caption("The other decoder settings apply to every cell. slr is the slow one.")
        if st.form_submit_button("Run the sweep", type="primary"):
            if not all(chosen.values()):
                st.error("Choose at least one of each.")
                return
            sweep = Sweep.model_validate({**chosen, "base": current.settings.decoding})
            with project.editing() as record:
                record.sweep = sweep
            _start(current, sweep)


def _heat_maps(table: pd.DataFrame, sweep: Sweep) -> None:
    left, middle, right = st.columns(3)
    across = look.choice(left, "Show", {key: text for key, (_, text) in _VIEWS.items()}, "layer")
    fixed = _VIEWS[across][0]
    value = middle.selectbox(f"For the {fixed}", table[fixed].unique())
    ways = {
        int(column.removesuffix("way")): column
        for column in table.columns
        if column.endswith("way")
    }
    n = look.choice(right, "Accuracy", {n: f"{n}-way (chance {1 / n:.2g})" for n in ways}, 2)
    table = table[table[fixed] == value]
    methods = list(table["method"].unique())
    for start in range(0, len(methods), 2):
        pair = methods[start : start + 2]
        for column, method in zip(st.columns(len(pair)), pair, strict=True):
            with column:
                st.markdown(f"**{look.plain(method)}**, {sweep.base.preset} preset")
                figure = _heat_map(table[table["method"] == method], across, n)
                height = 130 + 48 * table["roi"].nunique()
                look.show_chart(figure, across.capitalize(), "ROI", height)
    st.caption(
        "Each cell: accuracy, with its 95% bootstrap interval over test images. Colour starts at "
        "chance. A cell in brackets has an interval that reaches chance."
    )


def _heat_map(cells: pd.DataFrame, across: str, n: int) -> go.Figure:
    rows, columns = cells["roi"].unique(), cells[across].unique()
    mean, low, high = (cells[f"{n}way{part}"] for part in ("", "_low", "_high"))
    shown = mean.map("{:.2f}".format).where(low > 1 / n, mean.map("({:.2f})".format))
    interval = low.map("{:.2f}".format) + "-" + high.map("{:.2f}".format)
    cells = cells.assign(mean=mean, text="<b>" + shown + "</b><br>" + interval)
    grids = {
        v: cells.pivot(index="roi", columns=across, values=v).reindex(index=rows, columns=columns)
        for v in ("mean", "text")
    }
    figure = go.Figure(
        go.Heatmap(
            z=grids["mean"].to_numpy(),
            text=grids["text"].fillna("").to_numpy(),
            texttemplate="%{text}",
            hovertemplate="%{y}, %{x}: %{text}<extra></extra>",
            x=[look.chart_text(name) for name in columns],
            y=[look.chart_text(name) for name in rows],
            zmin=1 / n,
            zmax=1,
            xgap=2,
            ygap=2,
            colorscale="Teal",
            colorbar={"thickness": 12, "tickvals": [1 / n, 1], "ticktext": ["chance", "1"]},
        )
    )
    return figure.update_xaxes(type="category").update_yaxes(autorange="reversed", type="category")
