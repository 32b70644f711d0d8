"""A study's results, overall and picture by picture."""

from functools import partial

import pandas as pd
import streamlit as st

from voxelsight.pages import look, study_run
from voxelsight.studies import Study, figures, tabulation
from voxelsight.studies.analysis import Outcome, analyse, cautions, counted, measures
from voxelsight.studies.catalogue import read_png
from voxelsight.studies.export import export_zip
from voxelsight.studies.records import read_records

_COMMONEST_NAMES = 5


def render(study: Study) -> None:
    offered = {measure.label: measure for measure in measures(study.design)}
    with st.container(horizontal=True, vertical_alignment="center"):
        label = st.pills(
            "Measure",
            list(offered),
            default=next(iter(offered)),
            required=True,
            label_visibility="collapsed",
        )
        measure = offered[str(label)]
        records = read_records(study, measure.task)
        st.space("stretch")
        pilots = bool(records.raters["pilot"].any()) and st.toggle("Show pilot runs instead")
        marked = "-simulated" if study.material.simulated else ""
        st.download_button(
            "Export data",
            partial(export_zip, study),
            f"study-{study.id}{marked}.zip",
            "application/zip",
            on_click="ignore",
            icon=":material/download:",
            help="Tidy CSV files with a codebook.",
        )
    if notes := cautions(records, pilots=pilots):
        st.info(" ".join(notes), icon=":material/info:")
    judgments = counted(records, pilots=pilots)
    outcome = analyse(study, judgments, measure)
    if outcome.pictures.empty:
        look.empty_state("No answers count yet. Under **Run**, start a rater or copy a link.")
        return
    _overall(study, outcome)
    st.subheader("Picture by picture", anchor=False)
    st.caption("Each picture's mean, with its 95% interval over raters.")
    look.show_chart(
        figures.picture_chart(study, outcome), "Stimulus number", figures.axis_title(outcome)
    )
    _one_stimulus(study, outcome, judgments)
    _checks(outcome)


def _overall(study: Study, outcome: Outcome) -> None:
    st.subheader("Overall", anchor=False)
    st.caption("Intervals and tests allow for the sampling of both raters and stimuli.")
    chart, tables = st.columns([1, 2], gap="large")
    figure = figures.empty_figure(outcome)
    for name, result in outcome.versions.items():
        if estimate := result.estimate:
            ends = pd.DataFrame([(estimate.mean, estimate.low, estimate.high)], dtype=float)
            style = figures.series(study, name, ends.set_axis(["mean", "low", "high"], axis=1))
            figure.add_bar(x=[look.chart_text(name)], showlegend=False, **style)
    with chart:
        figure.update_layout(barmode="overlay", xaxis_type="category")
        look.show_chart(figure, "Version", figures.axis_title(outcome), height=320)
    with tables:
        _table(tabulation.means_table(outcome))
        _table(tabulation.decoding_table(outcome))
    _table(tabulation.differences_table(outcome))
    study_run.show_origins(study)


@st.fragment
def _one_stimulus(study: Study, outcome: Outcome, judgments: pd.DataFrame) -> None:
    material = study.material
    labels = {
        f"{number}. {material.categories[s.category].name if s.category else name}": name
        for number, (name, s) in enumerate(material.stimuli.items(), start=1)
    }
    stimulus = labels[st.selectbox("Look at a stimulus", list(labels), width=360)]
    means = outcome.pictures[outcome.pictures["stimulus"] == stimulus].set_index("version")
    answers = judgments[judgments["stimulus"] == stimulus]
    columns = st.columns(max(len(material.versions) + 1, 4))
    show = partial(_show_frozen, study)
    with columns[0]:
        show(material.stimuli[stimulus].picture, f"Stimulus {stimulus}")
    for column, (name, version) in zip(columns[1:], material.versions.items(), strict=False):
        with column:
            show(version.pictures[stimulus], name)
            if name not in means.index:
                st.caption("No score yet")
                continue
            row = means.loc[[name]].iloc[0]
            mean = tabulation.amount(outcome.measure, row["mean"])
            st.markdown(f"**{mean}** (raters: {row['n_raters']})")
            if outcome.measure.task == "naming":
                st.caption(look.plain(_commonest_names(answers[answers["version"] == name])))


def _commonest_names(answers: pd.DataFrame) -> str:
    """Doubtful names are hidden: beside their version, they would unblind the review."""
    said = answers["text"].fillna(answers["response"]).fillna("cannot tell")
    counts = said.mask(answers["grade"] == "doubtful", "awaiting review").value_counts()
    return ", ".join(f"{text} ({n})" for text, n in counts.head(_COMMONEST_NAMES).items())


def _show_frozen(study: Study, digest: str, caption: str) -> None:
    png = read_png(study.database, digest)
    st.image(png, look.plain(caption), width="stretch", output_format="PNG")


def _checks(outcome: Outcome) -> None:
    agreement, correlations = st.columns(2, gap="large")
    with agreement:
        st.subheader("Agreement between raters", anchor=False)
        st.caption("ICC(2,1) is for a single rater, ICC(2,k) for the mean of a picture's raters.")
        _table(tabulation.agreement_table(outcome))
    with correlations:
        st.subheader("Do the metrics track the raters?", anchor=False)
        st.caption("Spearman's rho over pictures, with its 95% interval. Lower RMSE is better.")
        if outcome.correlations:
            _table(tabulation.correlations_table(outcome))
        else:
            look.empty_state("This needs five pictures of a version whose scores differ.")


def _table(table: pd.DataFrame) -> None:
    if not table.empty:
        escaped = table.map(look.plain).rename(columns=look.plain)
        st.table(escaped, border="horizontal", hide_index=True)
