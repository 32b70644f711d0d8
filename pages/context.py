"""The selected data set, subject and image. They live in the URL, and carry across pages."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import streamlit as st

from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.picture_sets import Comparison
from voxelsight.core.pipeline import Analysis, Project, list_projects
from voxelsight.core.pipeline.result_sets import ResultSet, analyses_run, comparison_of, result_sets
from voxelsight.core.pipeline.snapshot import Snapshot, current_snapshot
from voxelsight.core.report.tables import Scoreboard
from voxelsight.core.workspace import Workspace
from voxelsight.pages import look

Value = TypeVar("Value")


def workspace() -> Workspace:
    return Workspace()


def select() -> None:
    """Draw the sidebar's choices, and look up what they select for this run of the page."""
    state = st.session_state
    state["snapshot"] = state["analysis"] = None
    state["simulated"] = False
    projects = {project.id: project for project in list_projects(workspace())}
    if fresh := [name for name in projects if name not in state.get("known_projects", projects)]:
        choose("data", fresh[-1])
    state["known_projects"] = list(projects)
    if not projects:
        return
    with st.sidebar:
        names = [project.record.name for project in projects.values()]
        labels = {i: n if names.count(n) == 1 else i for i, n in zip(projects, names, strict=True)}
        project_id = linked_select("Data set", "data", list(projects), labels.__getitem__)
    state["snapshot"] = current_snapshot(workspace(), project_id)
    chosen = state["snapshot"].project
    state["simulated"] = chosen.record.simulated
    subjects = chosen.dataset.subject_names
    remember(Project.follow_own_reconstructions, chosen)
    with st.sidebar:
        state["simulated"] |= chosen.dataset.simulated
        subject = linked_select("Subject", "subject", subjects) if subjects else None
        current = remember(Analysis, chosen, subject)
        if images := remember(_image_labels, current):
            linked_select("Test image", "image", current.stimuli, images.__getitem__)
        state["analysis"] = current


def linked_select(
    label: str, parameter: str, options: Sequence[str], describe: Callable[[str], str] = str
) -> str:
    """A select box whose value is also a parameter of the URL."""
    state, key = st.session_state, f"select_{parameter}"
    in_url = st.query_params.get(parameter)
    wanted = state.pop(f"wanted_{parameter}", None)
    if wanted is None and in_url != state.get(f"written_{parameter}"):
        wanted = in_url  # the page was just opened, or the browser went back
    candidates = (wanted, state.get(key), state.get(f"written_{parameter}"))
    state[key] = next((value for value in candidates if value in options), options[0])
    value: str = st.selectbox(label, options, format_func=describe, key=key)
    if in_url != value:
        st.query_params[parameter] = value
    state[f"written_{parameter}"] = value
    return value


def choose(parameter: str, value: str) -> None:
    """Change a linked selection, from the next run of the page on."""
    st.session_state[f"wanted_{parameter}"] = value


def remember(work: Callable[..., Value], *inputs: Hashable) -> Value:
    """``work(*inputs)``, done only once while the selected project's files stay as they are."""
    snapshot: Snapshot = st.session_state["snapshot"]
    return snapshot.remember(work, *inputs)


def project() -> Project | None:
    snapshot: Snapshot | None = st.session_state.get("snapshot")
    return snapshot.project if snapshot else None


def analysis() -> Analysis | None:
    selected: Analysis | None = st.session_state.get("analysis")
    return selected


def require_analysis(needs_recordings: bool = False) -> Analysis | None:
    """The selection; or None, after saying what to do about it."""
    current = analysis()
    if current is None or not current.stimuli:
        reason = "This subject has no test trials." if current else "No data set is open."
        look.empty_state(f"{reason} Open your own data, or make the demo.", "data", "Go to Data")
    elif needs_recordings and current.subject is None:
        message = "This data set has pictures but no recordings, so there are no voxels to show."
        look.empty_state(message, "enhance", "Enhance its reconstructions")
    else:
        return current
    return None


def image() -> str:
    return str(st.session_state["select_image"])


def stimulus_label(current: Analysis, name: str) -> str:
    category = wordnet().name(current.truths[name]) if name in current.truths else name
    is_telling = category.lower().replace(" ", "-") in name.lower().replace("_", "-")
    return name if is_telling else f"{category} ({name})"


def _image_labels(current: Analysis) -> dict[str, str]:
    return {name: stimulus_label(current, name) for name in current.stimuli}


def analyses(current: Analysis) -> list[Analysis]:
    """All that has been run for the selected subject."""
    run = remember(analyses_run, current.project, current.subject)
    return [current if one.settings == current.settings else one for one in run]


def sets(current: Analysis) -> list[ResultSet]:
    return remember(result_sets, tuple(analyses(current)))


def board(chosen: Sequence[ResultSet]) -> Scoreboard:
    return remember(Scoreboard, tuple(chosen))


def comparison() -> Comparison | None:
    """The selected subject's finished result sets, for rater studies."""
    current = analysis()
    return comparison_of(sets(current)) if current else None
