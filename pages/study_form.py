"""The form that designs and launches a study."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import streamlit as st

from voxelsight.core.picture_sets import Comparison
from voxelsight.core.workspace import Workspace
from voxelsight.pages import context, look
from voxelsight.studies import Design, Study, launch
from voxelsight.studies.design import INSTRUCTIONS, MAX_RATERS, TASKS, Task
from voxelsight.studies.folders import read_comparison
from voxelsight.studies.freezing import common_stimuli
from voxelsight.studies.planning import ASSUMPTIONS, describe_plan

_RESULTS, _FOLDERS = "Result sets", "Picture folders"
_BALANCED, _PAPER = "Balanced", "As in the paper"
_PROTOCOLS = {
    _BALANCED: "Sides balanced, order shuffled, one version of each stimulus named by each rater.",
    _PAPER: "Every rater names the first version, then the second, and rates the first on the "
    "left. Version is then confounded with order and side.",
}


def render(workspace: Workspace) -> Study | None:
    """Give the study if this run launched one."""
    st.subheader("1. Pictures", anchor=False)
    source = st.segmented_control(
        "Take them from", [_RESULTS, _FOLDERS], default=_RESULTS, required=True
    )
    comparison = _from_results() if source == _RESULTS else _from_folders()
    if comparison is None:
        return None
    if any(version.simulated for version in comparison.versions):
        look.simulated_badge()
    names, notes = common_stimuli(comparison)
    for note in notes:
        st.warning(look.plain(note))

    st.subheader("2. Design", anchor=False)
    title = st.text_input("Title", max_chars=200, placeholder="Raters never see it")
    design = _design(title, comparison)
    if design is None:
        return None

    st.subheader("3. Preview", anchor=False)
    _preview(design, comparison, names)
    st.caption(
        "Launching freezes the design and a copy of every picture. Take the pilot run before "
        "you hand out a link."
    )
    if st.button("Launch study", type="primary", icon=":material/rocket_launch:"):
        if not title.strip():
            st.error("Give the study a title.")
            return None
        with st.spinner("Freezing the pictures"):
            return launch(workspace, design, comparison)
    return None


def _from_results() -> Comparison | None:
    comparison = context.comparison()
    if comparison is None:
        message = (
            "There are no results for the selected data yet. Make some, or use picture folders."
        )
        look.empty_state(message, "enhance", "Decode and enhance")
        return None
    versions = {version.name: version for version in comparison.versions}
    chosen = st.multiselect("Versions to compare, the baseline first", versions, list(versions)[:2])
    return replace(comparison, versions=tuple(versions[name] for name in chosen))


def _from_folders() -> Comparison | None:
    left, right = st.columns(2)
    stimuli = left.text_input("Folder of stimuli").strip()
    table = left.text_input(
        "Table of true categories", help="CSV of stimulus and category."
    ).strip()
    written = right.text_area(
        "Folders to compare, one a line, the baseline first",
        height=152,
        help="Each holds one picture named after each stimulus. Write NAME=PATH to name a version.",
    )
    folders = [line.strip() for line in written.splitlines() if line.strip()]
    if not stimuli or not folders:
        look.empty_state("Give the folder of stimuli and at least one folder to compare with it.")
        return None
    comparison, notes = read_comparison(Path(stimuli), folders, Path(table) if table else None)
    for note in notes:
        st.info(look.plain(note))
    return comparison


def _design(title: str, comparison: Comparison) -> Design | None:
    left, right = st.columns(2)
    protocol = left.radio("Protocol", list(_PROTOCOLS), captions=list(_PROTOCOLS.values()))
    tasks = right.pills(
        "Tasks, in the order they run",
        TASKS,
        selection_mode="multi",
        default=["naming", "similarity"] if comparison.categories else ["similarity"],
        format_func=str.capitalize,
    )
    if not tasks:
        right.info("Choose at least one task.")
        return None
    make = Design.paper if protocol == _PAPER else Design
    preset = make(title=title.strip() or "Untitled", tasks=tuple(tasks))
    with right:
        settings = _task_settings(preset)
    return Design(**(preset.model_dump() | settings | _further_settings(preset)))


def _task_settings(preset: Design) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    if "naming" in preset.tasks and st.toggle("Choose names from a list, instead of typing"):
        settings["naming"] = "list"
        settings["n_names"] = st.number_input("Names in the list", 2, 100, preset.n_names)
    if "identification" in preset.tasks:
        settings["n_alternatives"] = st.slider(
            "Stimuli to choose from", 2, 8, preset.n_alternatives
        )
        if st.toggle("Distractors from the same category"):
            settings["distractors"] = "same-category"
    return settings


def _further_settings(preset: Design) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    with st.expander("Consent and instructions"):
        settings["consent"] = st.text_area(
            "Consent text",
            preset.consent,
            200,
            help="Use the text that your ethics board approved.",
        )
        settings["instructions"] = {
            task: st.text_area(f"Instructions for {task}", INSTRUCTIONS[task], 120)
            for task in preset.tasks
        }
        settings["ask_age_and_gender"] = st.toggle("Ask age and gender", preset.ask_age_and_gender)
    numbers = {
        "Practice, catch trials and breaks": [
            ("n_practice", "Practice trials in each task", 0, 10),
            ("n_catch", "Catch trials in each task", 0, 10),
            ("break_every", "Trials between breaks (0: none)", 0, 1_000),
            ("exclude_at_failed_catches", "Failed catch trials that exclude", 1, 100),
        ],
        "Raters": [
            ("max_raters", "Most raters", 1, MAX_RATERS),
            ("stimuli_per_rater", "Stimuli per rater (empty: all)", 2, 2_000),
            ("idle_minutes", "Idle minutes that free a place", 1, 10_080),
            ("seed", "Seed", 0, 2**32 - 1),
        ],
    }
    for heading, fields in numbers.items():
        section = st.expander(heading)
        for column, (name, label, least, most) in zip(section.columns(4), fields, strict=True):
            settings[name] = column.number_input(label, least, most, getattr(preset, name))
    code = section.text_input("Completion code", placeholder="Prolific's, or empty to draw one")
    settings["exclude_unfinished"] = section.toggle("Leave out raters who do not finish")
    return settings | {"completion_code": code.strip() or None}


def _preview(design: Design, comparison: Comparison, names: list[str]) -> None:
    pictures, plan = st.columns([3, 2], gap="large")
    with pictures:
        for column, task in zip(
            st.tabs([t.capitalize() for t in design.tasks]), design.tasks, strict=True
        ):
            with column:
                _sketch(task, design, comparison, names)
    with plan.container(border=True):
        assumptions = dict(ASSUMPTIONS)
        summary = st.container()
        if len(comparison.versions) > 1:
            with st.expander("Differences worth finding"):
                for task in design.tasks:
                    scale, unit = (1, "points") if task == "similarity" else (100, "% points")
                    usual = float(round(ASSUMPTIONS[task].difference * scale, 1))
                    label = f"{task.capitalize()}, in {unit}"
                    size = st.number_input(label, usual / 10, usual * 5, usual, usual / 10)
                    assumptions[task] = replace(ASSUMPTIONS[task], difference=size / scale)
                st.caption("The estimates assume typical noise. The manual gives the figures.")
        summary.markdown(f"**{len(names)} stimuli**")
        for line in describe_plan(design, len(names), len(comparison.versions), assumptions):
            summary.markdown(line)


def _sketch(task: Task, design: Design, comparison: Comparison, names: list[str]) -> None:
    """One trial's pictures, laid out as a rater sees them."""
    stimuli = [comparison.stimuli[name] for name in names[: design.n_alternatives]]
    versions: list[tuple[Path, ...]] = [(v.files[names[0]],) for v in comparison.versions[:2]]
    rows = {
        "naming": [versions[-1:]],
        "identification": [versions[-1:], stimuli],
        "similarity": [stimuli[:1], versions],
    }[task]
    for row in rows:
        with st.container(horizontal=True, horizontal_alignment="center"):
            for files in row:
                with st.container(width=260 if task == "naming" else 180):
                    look.show_picture(files)
    st.caption(look.plain(design.instructions[task]))
