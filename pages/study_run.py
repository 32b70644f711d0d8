"""Running a study: live progress, a rater at this machine, and links."""

import pandas as pd
import streamlit as st

from voxelsight.core.tables import to_csv
from voxelsight.pages import look, study_cover
from voxelsight.studies import Study
from voxelsight.studies.catalogue import set_open
from voxelsight.studies.links import (
    Kind,
    add_personal_links,
    check_address,
    new_token,
    personal_links,
    public_urls,
    standing_link,
)
from voxelsight.studies.planning import describe_plan
from voxelsight.studies.records import read_progress

_REFRESH_SECONDS = 3
_LINK_LABELS = {
    "shared": "Shared link: one rater for each browser",
    "prolific": "Study URL for Prolific",
    "pilot": "Pilot link: left out of the results",
}


def render(study: Study) -> None:
    _progress(study)
    is_open = read_progress(study)[0].is_open
    here, away = st.columns([2, 3], gap="medium")
    with here.container(border=True):
        _at_this_machine(study, is_open)
    with here.container(border=True):
        _frozen_design(study)
        label = "Close to new raters" if is_open else "Reopen"
        st.button(
            label, on_click=set_open, args=(study, not is_open), help="Those under way can finish."
        )
    with away.container(border=True), look.errors_shown():
        _by_link(study)


def show_origins(study: Study) -> None:
    for name, version in study.material.versions.items():
        st.caption(f"**{look.plain(name)}**: {look.plain(version.origin)}")
    for note in study.material.notes:
        st.caption(look.plain(note))


@st.fragment(run_every=_REFRESH_SECONDS)
def _progress(study: Study) -> None:
    with look.errors_shown():
        summary, everyone = read_progress(study)
        statuses = everyone.loc[~everyone["pilot"], "status"].value_counts()
        counts = {
            "Finished": statuses.get("finished", 0),
            "Active": statuses.get("active", 0),
            "Idle": statuses.get("idle", 0),
            "Withdrew": summary.n_withdrawn,
            "Pilot runs": everyone["pilot"].sum(),
            "Answers": summary.n_answers,
        }
        with st.container(horizontal=True):
            for label, count in counts.items():
                st.metric(label, f"{count:,}", border=True)


def _at_this_machine(study: Study, is_open: bool) -> None:
    st.subheader("At this machine", anchor=False)
    if not is_open:
        st.info("The study is closed. Reopen it to admit raters.")
        return
    st.caption("The study opens in a new tab, and this one is covered until you come back.")
    seat = st.session_state.setdefault("study_seat", new_token())

    def seat_url(kind: Kind) -> str:
        return f"{standing_link(study.database, study.id, kind).url()}?seat={seat}"

    def take_seat(cover: bool) -> None:
        del st.session_state["study_seat"]
        if cover:
            study_cover.raise_cover()

    with st.container(horizontal=True):
        st.link_button(
            "Start a rater", seat_url("local"), on_click=take_seat, args=(True,), type="primary"
        )
        st.link_button("Take a pilot run", seat_url("pilot"), on_click=take_seat, args=(False,))
    if "naming" in study.design.tasks:
        st.caption("Choose raters who have not seen the stimuli, here or in another study.")


def _frozen_design(study: Study) -> None:
    design, material = study.design, study.material
    st.subheader("Design", anchor=False)
    protocol = "counterbalanced" if design.counterbalanced else "in the paper's fixed order"
    st.markdown(
        f"{', then '.join(design.tasks).capitalize()}: {len(material.stimuli)} stimuli, {protocol}."
    )
    st.caption(" ".join(describe_plan(design, len(material.stimuli), len(material.versions))))
    show_origins(study)


def _by_link(study: Study) -> None:
    st.subheader("By link", anchor=False)
    st.caption(
        "To reach other machines, run `voxelsight collect --host 0.0.0.0` on this workspace, "
        "and enter its address below. It serves the rater pages and nothing else."
    )
    here = "/".join((st.context.url or "").split("/")[:3])
    address = check_address(
        st.text_input("Address that raters use", here, key="study_address", persist_state="session")
    )
    for kind, url in public_urls(study.database, study.id, address).items():
        st.caption(_LINK_LABELS[kind])
        st.code(url, language=None, wrap_lines=True)
    st.markdown(f"Completion code: `{study.design.completion_code}`")
    with st.expander("Personal links: one rater each, on any device"):
        with st.form("personal_links", border=False):
            written = st.text_area("Labels, one a line", placeholder="P01\nP02")
            if st.form_submit_button("Make links"):
                labels = [line for line in written.splitlines() if line.strip()]
                with look.errors_shown():
                    add_personal_links(study.database, study.id, labels)
        if links := personal_links(study.database, study.id):
            table = pd.DataFrame({"Label": link.label, "Link": link.url(address)} for link in links)
            st.dataframe(table, hide_index=True)
            content = to_csv(table.assign(simulated=study.material.simulated))
            st.download_button("Download links", content, "links.csv", "text/csv")
