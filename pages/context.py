"""The selected data set, subject and image. They live in the URL, and carry across pages."""

from collections.abc import Callable, Sequence

import streamlit as st

from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.picture_sets import Comparison
from voxelsight.core.pipeline import Analysis, Project, list_projects
from voxelsight.core.pipeline.result_sets import analyses_run, comparison_of, result_sets
from voxelsight.core.workspace import Workspace
from voxelsight.pages import look


def workspace() -> Workspace:
    return Workspace()


def select() -> None:
    """Draw the sidebar's choices, and look up what they select for this run of the page."""
    state = st.session_state
    state["project"] = state["analysis"] = None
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
        chosen = projects[linked_select("Data set", "data", list(projects), labels.__getitem__)]
        state["project"], state["simulated"] = chosen, chosen.record.simulated
    subjects = chosen.dataset.subject_names
    chosen.follow_own_reconstructions()
    with st.sidebar:
        state["simulated"] |= chosen.dataset.simulated
        subject = linked_select("Subject", "subject", subjects) if subjects else None
        current = Analysis(chosen, subject)
        if current.stimuli:
            linked_select(
                "Test image", "image", current.stimuli, lambda n: stimulus_label(current, n)
            )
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


def project() -> Project | None:
    selected: Project | None = st.session_state.get("project")
    return selected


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


def comparison() -> Comparison | None:
    """The selected subject's finished result sets, for rater studies."""
    current = analysis()
    if current is None:
        return None
    return comparison_of(result_sets(analyses_run(current.project, current.subject)))
