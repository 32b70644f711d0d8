"""The Studies page: create a rater study, run it, and read its results."""

import streamlit as st

from voxelsight.core.workspace import Workspace
from voxelsight.pages import (
    context,
    look,
    study_form,
    study_raters,
    study_results,
    study_review,
    study_run,
)
from voxelsight.studies import find_study, list_studies
from voxelsight.studies.naming import load_ahead

_CREATE = "Create"
_VIEWS = {
    "Run": study_run.render,
    "Raters": study_raters.render,
    "Review": study_review.render,
    "Results": study_results.render,
}


def render() -> None:
    look.heading("Studies", "Ask people what the pictures show, and how like the stimuli they are.")
    with look.errors_shown():
        _render(context.workspace())


def _render(workspace: Workspace) -> None:
    titles = [study.title for study in list_studies(workspace)]
    if launched := st.session_state.pop("launched_study", None):
        st.session_state.update(study=launched, study_view="Run")
    view = _CREATE
    if titles:
        st.session_state.setdefault("study_view", _linked("study_view", [_CREATE, *_VIEWS], "Run"))
        st.session_state.setdefault("study", _linked("study", titles, titles[0]))
        choice, views = st.columns(2, vertical_alignment="bottom")
        chosen = views.segmented_control(
            "View",
            [_CREATE, *_VIEWS],
            required=True,
            key="study_view",
            wrap=True,
            label_visibility="collapsed",
        )
        view = str(chosen)
        title = choice.selectbox("Study", titles, key="study", disabled=view == _CREATE)
        st.query_params.update(study=title, study_view=view)
    if view == _CREATE:
        if new := study_form.render(workspace):
            st.session_state["launched_study"] = new.design.title
            st.rerun()
        return
    study = find_study(workspace, title)
    # Charts mark themselves from this, and the study need not be of the selected data set.
    st.session_state["simulated"] = study.material.simulated
    if study.material.simulated:
        look.simulated_badge()
    if "naming" in study.design.tasks:
        load_ahead()
    _VIEWS[view](study)


def _linked(name: str, options: list[str], default: str) -> str:
    """The choice that the URL carries, if it is still on offer."""
    linked = st.query_params.get(name, default)
    return linked if linked in options else default
