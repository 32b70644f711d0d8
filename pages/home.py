"""What is in the workspace, how far the pipeline has come, and the next step."""

from typing import NamedTuple

import pandas as pd
import streamlit as st

from voxelsight.core.pipeline import Analysis, list_projects
from voxelsight.pages import context, data, look

_STRIP_LENGTH = 7


class Stage(NamedTuple):
    title: str
    is_done: bool
    state: str
    page: str
    action: str


def render() -> None:
    look.heading(
        "Voxelsight",
        "Decode what a person saw, turn a blurry reconstruction into a recognisable picture, "
        "and find out whether that helped.",
    )
    current = context.analysis()
    if current is None:
        _welcome()
    else:
        _pipeline(current)
        _strip(current)
    _contents()


def _welcome() -> None:
    demo, own = st.columns(2, border=True)
    with demo:
        st.subheader("Look around first", anchor=False)
        data.offer_demo()
    with own:
        st.subheader("Bring your own data", anchor=False)
        st.markdown(
            "Open a folder of recordings and pictures, or the Kamitani lab's files as they are. "
            "The public recordings can be downloaded from here too."
        )
        look.link_to("data", "Open or download data")
    steps = {
        "1 · Decode": "Voxels predict a network's features, which pick out the object's category.",
        "2 · Map": "WordNet leads from that category to a class that the generator can draw.",
        "3 · Enhance": "The generated picture lends its detail to the blurry reconstruction.",
        "4 · Judge": "Metrics, controls and blind human raters say whether it helped.",
    }
    for column, (title, text) in zip(st.columns(len(steps)), steps.items(), strict=True):
        column.markdown(f"**{title}**  \n{text}")


def _stages(current: Analysis) -> list[Stage]:
    from voxelsight.studies import list_studies

    decoding, pictures = current.decoding, current.reconstructions
    n_enhanced = 0
    with look.errors_shown():
        n_enhanced = len(current.enhancements)
    n_stale = len(current.out_of_date) if n_enhanced else 0
    n_wanted = len(current.tasks) or len(current.stimuli)
    studies = list_studies(current.project.workspace)
    n_answers = sum(study.n_answers for study in studies)
    decoded = f"2-way accuracy {decoding.n_way(2).mean:.2f}" if decoding else "Not run"
    return [
        Stage("Data", True, f"{len(current.stimuli)} test images", "data", ""),
        Stage(
            "Decode",
            decoding is not None or not current.uses_decoding,
            decoded if current.uses_decoding else "True categories (a control)",
            "decoding",
            "Decode the categories",
        ),
        Stage(
            "Reconstruct",
            pictures is not None,
            f"{len(pictures.files)} pictures" if pictures else "Not run",
            "reconstruct",
            "Reconstruct the pictures",
        ),
        Stage(
            "Enhance",
            n_enhanced == n_wanted,
            f"{n_enhanced} of {n_wanted}" + f", {n_stale} out of date" * bool(n_stale),
            "enhance",
            "Enhance the pictures",
        ),
        Stage(
            "Rate",
            n_answers > 0,
            f"{n_answers:,} answers, {len(studies)} studies in the workspace",
            "studies",
            "Collect ratings",
        ),
    ]


def _pipeline(current: Analysis) -> None:
    stages = _stages(current)
    for column, stage in zip(st.columns(len(stages), border=True), stages, strict=True):
        mark = ":green[:material/check_circle:]" if stage.is_done else ":gray[:material/circle:]"
        column.markdown(f"{mark} **{stage.title}**")
        column.caption(stage.state)
    waiting = next((stage for stage in stages if not stage.is_done), None)
    page, action = (waiting.page, waiting.action) if waiting else ("results", "Read the results")
    look.link_to(page, f"**Next step:** {action}")


def _strip(current: Analysis) -> None:
    stimuli, pictures = current.project.dataset.stimuli, current.reconstructions
    if pictures is None:
        return
    enhanced = current.enhancements
    names = [n for n in enhanced or pictures.files if n in stimuli][:_STRIP_LENGTH]
    rows: look.PictureRows = {
        "Seen": [stimuli[name] for name in names],
        "Reconstructed": [(pictures.files[name],) for name in names],
        "Enhanced": [(enhanced[name].picture,) for name in names if enhanced],
    }
    look.picture_rows({label: row for label, row in rows.items() if row}, _STRIP_LENGTH)
    if enhanced:
        st.caption(look.plain(f"Made with {current.enhancer.label}; {current.category_origin}."))


def _contents() -> None:
    workspace = context.workspace()
    if projects := list_projects(workspace):
        st.subheader("In this workspace", anchor=False)
        rows = [
            {
                "Data set": project.record.name,
                "Responses": "simulated" if project.record.simulated else "as supplied",
                "Settings run": len(project.record.runs),
                "Imported reconstructions": len(project.record.imports),
                "Location": project.record.path,
            }
            for project in projects
        ]
        st.dataframe(pd.DataFrame(rows), hide_index=True)
    st.caption(f"Everything you make is kept in {look.plain(workspace.root)}")
