"""Result sets side by side: pictures, scores, controls and exports."""

from collections.abc import Callable, Hashable

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from voxelsight.core.evaluation.network_metrics import NETWORK_METRICS
from voxelsight.core.evaluation.scores import MEASURES
from voxelsight.core.picture_sets import zip_sets
from voxelsight.core.pictures import encode_png
from voxelsight.core.pipeline import Analysis
from voxelsight.core.report import document, figures
from voxelsight.core.report.tables import Scoreboard, metric_name
from voxelsight.core.tables import to_csv
from voxelsight.pages import context, enhance, jobs, look

_ACROSS = 7
_BETTER_LOWER = {"rmse"}


def render() -> None:
    look.heading("Results", "Did enhancement help? Pictures, scores and controls side by side.")
    current = context.require_analysis()
    if current is None:
        return
    analyses, available = context.analyses(current), context.sets(current)
    with st.container(), look.errors_shown():
        _unfinished(current, analyses)
    if not available:
        return
    names = [one.name for one in available]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = st.multiselect("Result sets", names, names)
        _offer_controls(current, analyses)
    if not chosen:
        look.empty_state("Choose at least one result set above.")
        return
    board = context.board([one for one in available if one.name in chosen])
    _headline(board)
    views: dict[str, Callable[[Scoreboard], None]] = {
        "Gallery": gallery,
        "Scores": _scores,
        "Identification": _identification,
        "Network metrics": _networks,
        "Export": _export,
    }
    look.choose_view(views, "results_view")(board)
    with st.expander("What made each set"):
        look.show_notes(f"{one.name}: {one.pictures.origin}" for one in board.sets)


def _unfinished(current: Analysis, analyses: list[Analysis]) -> None:
    if context.remember(Analysis.pictures, current) is None and not current.out_of_date:
        done = f"{len(current.enhancements)} of {len(current.stimuli)} images are enhanced"
        look.empty_state(
            f"With the current settings, {done}. A set shows here once all are.",
            "enhance",
            "Run all",
        )
    enhance.offer_redo(current)
    stale = [a for a in analyses if a.settings != current.settings and a.out_of_date]
    if stale and st.button(
        f"Bring {len(stale)} other result sets up to date", icon=":material/update:"
    ):
        jobs.start_enhancing(current, "Redoing pictures", [analysis.settings for analysis in stale])


def _offer_controls(current: Analysis, analyses: list[Analysis]) -> None:
    run = {analysis.settings for analysis in analyses}
    missing = [settings for settings in current.controls() if settings not in run]
    reason = (
        "Borrowed colours keep pixel scores up, and a generator makes anything look real. This "
        "adds: generator alone, wrong category, true category, shuffled brain data, flat grey."
    )
    if (
        missing
        and current.tasks
        and st.button("Add the controls", help=reason, icon=":material/science:")
    ):
        jobs.start_enhancing(current, "Running the controls", missing)


def _headline(board: Scoreboard) -> None:
    current = board.sets[0].analysis.project.record.settings
    featured = max(
        board.sets, key=lambda one: (bool(one.baseline), one.analysis.settings == current)
    )
    board = context.remember(Scoreboard.narrowed, board, (featured.name, featured.baseline))
    rows = board.summary[board.summary["set"] == featured.name].set_index("metric")
    metrics = [m for m in ("rmse", "ssim", "pixcorr", "pearson_2way") if m in rows.index]
    for column, metric in zip(st.columns(4), metrics, strict=False):
        row = rows.loc[metric].to_dict()
        column.metric(
            metric_name(metric),
            f"{row['mean']:.3f}",
            None if pd.isna(row["percent_change"]) else f"{row['percent_change']:+.1f}%",
            "inverse" if metric in _BETTER_LOWER else "normal",
            border=True,
        )
    against = f", with the change from {featured.baseline}" * (featured.baseline in board.scores)
    extent = f"{len(board.stimuli)} images at {board.side} px"
    st.caption(look.plain(f"{featured.name}{against}; {extent}. {featured.pictures.origin}"))


def gallery(board: Scoreboard, file_name: str = "figure.png") -> None:
    pictures = st.container()
    start = _ACROSS * (st.pagination(-(-len(board.stimuli) // _ACROSS)) - 1)
    names = board.stimuli[start : start + _ACROSS]
    rows = {"Stimulus": [board.stimulus_files[name] for name in names]}
    rows |= {one.name: [(one.pictures.files[name],) for name in names] for one in board.sets}
    with pictures:
        titles = st.columns([1, _ACROSS], gap="xsmall")[1].columns(_ACROSS, gap="xsmall")
        for column, name in zip(titles, names, strict=False):
            column.caption(
                look.plain(context.stimulus_label(board.sets[0].analysis, name).partition(" (")[0])
            )
        look.picture_rows(rows, _ACROSS)
    look.offer_download(
        "These pictures as a figure (PNG)",
        lambda: encode_png(figures.plate(board, names)),
        file_name,
    )


def _show(draw: Callable[..., go.Figure], *inputs: Hashable) -> None:
    look.show_figure(go.Figure(context.remember(draw, *inputs)), 380)  # a copy, as it gets marked


def _scores(board: Scoreboard) -> None:
    st.dataframe(board.readable(board.headline_metrics), hide_index=True)
    look.show_notes([next(iter(board.scores.values())).convention, document.STATISTICS])
    if not board.percent_changes("rmse").empty:
        st.subheader("Each image's change", anchor=False)
        for metric in ("rmse", "ssim"):
            _show(figures.change_figure, board, metric)
        st.caption("The paper's figures 4 and 6. SSIM's percent change is unstable near zero.")
    if not (split := context.remember(Scoreboard.by_decoding, board)).empty:
        st.subheader("By whether the category was decoded right", anchor=False)
        st.dataframe(split, hide_index=True)


def _identification(board: Scoreboard) -> None:
    sampled = st.toggle("Sample the distractors 50 times, as the paper does, instead of exactly")
    for measure in MEASURES:
        _show(figures.n_way_figure, board, measure, sampled)
    st.caption(
        "The paper's figures 7 and 8: how often a picture is closer to its own stimulus than to "
        "n - 1 others. Ties are split. Bars show 95% bootstrap intervals over stimuli."
    )


def _networks(board: Scoreboard) -> None:
    if computed := [metric for metric in board.headline_metrics if metric in NETWORK_METRICS]:
        st.dataframe(board.readable(computed), hide_index=True)
    rows = [
        {
            "Metric": name,
            "Network and convention": metric.convention,
            "Download, MB": metric.megabytes,
        }
        for name, metric in NETWORK_METRICS.items()
    ]
    st.dataframe(pd.DataFrame(rows), hide_index=True)
    st.caption(
        "Weights come once from download.pytorch.org, dl.fbaipublicfiles.com (SwAV) or "
        "huggingface.co (CLIP, ResNet-50)."
    )
    metrics = st.multiselect(
        "Metrics to compute", list(NETWORK_METRICS), ["AlexNet(2)", "AlexNet(5)"]
    )
    if st.button("Compute", type="primary", disabled=not metrics):
        analysis = board.sets[0].analysis
        sets = [one.name for one in board.sets]
        jobs.start(
            "score",
            "Network metrics",
            project=analysis.project.id,
            subject=analysis.subject,
            sets=sets,
            metrics=metrics,
        )


def _export(board: Scoreboard) -> None:
    with st.container(horizontal=True):
        look.offer_download("Report (HTML)", lambda: _report(board), "report.html")
        look.offer_download("Summary (CSV)", lambda: to_csv(board.summary_export()), "summary.csv")
        look.offer_download("Each image (CSV)", lambda: to_csv(board.tidy()), "scores.csv")
        look.offer_download(
            "Pictures (ZIP)", lambda: zip_sets([one.pictures for one in board.sets]), "pictures.zip"
        )
    st.caption("Any chart saves as SVG from the camera in its corner. The report needs no network.")
    st.subheader("Methods", anchor=False)
    st.markdown(look.plain(document.methods_paragraph(board)))


def _report(board: Scoreboard) -> bytes:
    from voxelsight.studies.figures import report_figures

    return document.html_report(board, report_figures(board.workspace, board.origins)).encode()
