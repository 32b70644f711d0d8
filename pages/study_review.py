"""The blind review of typed names."""

import math

import streamlit as st

from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.files import json_digest
from voxelsight.pages import look
from voxelsight.studies import Study
from voxelsight.studies.records import read_records
from voxelsight.studies.review import DECISIONS, REVIEWED, decide, distinct_names

_NAMES_PER_PAGE = 10


def render(study: Study) -> None:
    if "naming" not in study.design.tasks or study.design.naming != "typed":
        look.empty_state("Raters type no names in this study, so there is nothing to review.")
        return
    st.caption(
        "You see neither the version nor the rater, and a decision holds for all of them. "
        "**Correct** counts in strict and lenient scoring, **Close** in lenient only. "
        "To undo a decision, press it again."
    )
    names = distinct_names(read_records(study, "naming").judgments)
    lists = {
        "Doubtful": names[names["grade"] == "doubtful"],
        "Reviewed": names[names["grade_reason"] == REVIEWED],
        "All names": names,
    }
    shown = st.segmented_control("Show", list(lists), default="Doubtful", required=True)
    queue = lists[str(shown)]
    if queue.empty:
        look.empty_state("No names are here. Doubtful ones arrive as raters type them.")
        return
    n_pages = math.ceil(len(queue) / _NAMES_PER_PAGE)
    page = st.number_input(f"Page, of {n_pages}", 1, n_pages, width=160) if n_pages > 1 else 1
    st.markdown(f"**{shown}: {len(queue):,}**")
    # Raters may add names while the form is open: what is saved is what was drawn.
    drawn = {}
    with st.form("review"):
        for row in queue.iloc[(page - 1) * _NAMES_PER_PAGE :][:_NAMES_PER_PAGE].to_dict("records"):
            typed, truth, choice = st.columns([3, 4, 3], vertical_alignment="center")
            typed.markdown(f"“**{look.plain(row['text'])}**”")
            typed.caption(f"{row['grade'].capitalize()}: {row['grade_reason']}")
            truth.markdown(f"for **{look.plain(row['truth'])}**")
            truth.caption(look.plain(wordnet().definition(row["category"])))
            before = row["grade"] if row["grade_reason"] == REVIEWED else None
            key = json_digest([study.id, row["category"], row["text"], before])
            drawn[key] = (row["category"], row["text"], before)
            choice.segmented_control(
                "Decision",
                DECISIONS,
                default=before,
                format_func=str.capitalize,
                key=key,
                label_visibility="collapsed",
            )
        st.form_submit_button("Save decisions", type="primary", on_click=_save, args=(study, drawn))


def _save(study: Study, drawn: dict[str, tuple[str, str, str | None]]) -> None:
    with look.errors_shown():
        for key, (category, text, before) in drawn.items():
            if st.session_state[key] != before:
                decide(study, category, text, st.session_state[key])
