"""Training, importing and comparing reconstructions."""

import pandas as pd
import streamlit as st

from voxelsight.core.pipeline import Analysis
from voxelsight.core.pipeline.result_sets import ResultSet
from voxelsight.core.report.tables import Scoreboard, metric_name
from voxelsight.pages import context, jobs, look, reconstruct_import, reconstruct_train, results

_METRICS = ("pixcorr", "pearson_2way", "ssim", "rmse")


def render() -> None:
    look.heading("Reconstruct", "Train a method or import its pictures, and compare them.")
    current = context.require_analysis()
    if current is None:
        return
    views = {"Train": reconstruct_train.render} if current.subject else {}
    views |= {"Import": reconstruct_import.render, "Compare": _compare}
    look.choose_view(views, "reconstruct_view")(current)


def _compare(current: Analysis) -> None:
    sets = context.sets(current)
    sources = [one for one in sets if one.baseline is None]
    if not sources:
        look.empty_state("There are no reconstructions yet. Train a method, or import pictures.")
        return
    names = [source.name for source in sources]
    chosen = st.multiselect("Methods", names, names) or names
    sources = [source for source in sources if source.name in chosen]
    wanted = {
        source.name: current.settings.from_source(source.analysis.settings) for source in sources
    }
    enhanced = {
        one.baseline: one
        for one in sets
        if one.baseline and one.analysis.settings == wanted[one.baseline]
    }
    board = context.board([one for s in sources for one in (s, enhanced.get(s.name)) if one])
    _table(board)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        _choose(current, sources)
        missing = [settings for name, settings in wanted.items() if name not in enhanced]
        if missing and st.button(f"Enhance the other {len(missing)}", type="primary"):
            jobs.start_enhancing(current, "Enhancing each method's pictures", missing)
    results.gallery(board, "figure-5.png")
    st.caption("Each method with its enhanced pictures below it, as in the paper's figure 5.")


def _table(board: Scoreboard) -> None:
    rows = board.readable(_METRICS).pivot_table(
        "Mean [95% interval]", "Set", "Metric", aggfunc="first", sort=False
    )
    ordered = rows[[name for name in map(metric_name, _METRICS) if name in rows]]
    st.dataframe(pd.DataFrame(ordered).reset_index(), hide_index=True)
    st.caption(
        f"Means and 95% intervals over {len(board.stimuli)} test images at {board.side} px. Chance "
        "in 2-way identification is 0.5. Picking the best method here flatters its score."
    )


def _choose(current: Analysis, sources: list[ResultSet]) -> None:
    settings = {s.name: current.settings.from_source(s.analysis.settings) for s in sources}
    names = list(settings)
    index = next((n for n, name in enumerate(names) if settings[name] == current.settings), None)
    chosen = st.selectbox("Used on the other pages", names, index, width=420)
    if chosen and settings[chosen] != current.settings:
        current.project.use(settings[chosen])
        st.rerun()
