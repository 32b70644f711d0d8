"""Who took part, how the groups are filled, and who is left out."""

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from voxelsight.pages import look
from voxelsight.studies import Study
from voxelsight.studies.records import read_progress
from voxelsight.studies.standing import rule

_RULINGS = {"Exclude": False, "Include": True, "Leave to the rules": None}
_STATUS_COLOURS = {"finished": look.ACCENT, "active": look.WARM, "idle": look.MUTED}


def render(study: Study) -> None:
    raters = read_progress(study)[1]
    if raters.empty:
        look.empty_state("Nobody has started yet. Under **Run**, start a rater or copy a link.")
        return
    table = pd.DataFrame(
        {
            "Rater": raters["rater"],
            "Link": raters["source"],
            "Label": raters["label"].fillna(raters["prolific_pid"]).fillna(""),
            "Group": raters["group"],
            "Status": raters["status"],
            "Progress": raters["n_answers"] / raters["n_trials"],
            "Failed catches": raters["n_failed_catches"],
            "Left out because": raters["exclusion"]
            .fillna("")
            .mask(raters["pilot"] & raters["included"], "pilot run"),
            "Last seen (UTC)": raters["last_seen_at"].dt.strftime("%Y-%m-%d %H:%M"),
        }
    )
    progress = st.column_config.ProgressColumn(format="percent", min_value=0, max_value=1)
    st.dataframe(table, hide_index=True, column_config={"Progress": progress})
    balance, rulings = st.columns(2, gap="large")
    with balance:
        _balance(study, raters[~raters["pilot"] & raters["included"]])
    with rulings:
        _rulings(study, raters)


def _balance(study: Study, raters: pd.DataFrame) -> None:
    st.subheader("Balance", anchor=False)
    st.caption("Each new rater joins the group with the fewest finished and active raters.")
    groups = range(1, study.schedule.n_groups + 1)
    figure = go.Figure(layout={"barmode": "stack", "xaxis_type": "category"})
    for status, colour in _STATUS_COLOURS.items():
        sizes = raters.loc[raters["status"] == status, "group"].value_counts()
        heights = sizes.reindex(groups, fill_value=0)
        figure.add_bar(x=list(groups), y=heights, name=status.capitalize(), marker_color=colour)
    figure.update_yaxes(dtick=len(raters) // 8 + 1)
    look.show_chart(figure, "Counterbalancing group", "Included raters", height=280)


def _rulings(study: Study, raters: pd.DataFrame) -> None:
    design = study.design
    st.subheader("Exclusions", anchor=False)
    st.caption(
        f"The design leaves out raters who fail {design.exclude_at_failed_catches} or more catch "
        f"trials{', or do not finish' if design.exclude_unfinished else ''}. "
        "A ruling overrides that, deletes nothing, and can be undone."
    )
    with st.form(f"ruling-{study.id}", border=False):
        number = st.selectbox("Rater", raters["rater"].tolist(), index=None)
        ruling = st.radio("Ruling", list(_RULINGS), horizontal=True)
        reason = st.text_input("Reason", max_chars=200)
        if st.form_submit_button("Save ruling"):
            if number is None:
                st.error("Choose a rater.")
                return
            rule(study, number, _RULINGS[ruling], reason)
            st.session_state["ruled_on"] = number
            st.rerun()
    if ruled := st.session_state.pop("ruled_on", None):
        is_included = raters.loc[raters["rater"] == ruled, "included"].all()
        st.success(f"Rater {ruled} is {'included' if is_included else 'left out'}.")
