"""Starting background jobs, and showing them above every page."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from voxelsight.core.pipeline import Analysis, Settings
from voxelsight.core.workspace import Workspace
from voxelsight.core.workspace.jobs import Jobs
from voxelsight.pages import look

_WORKER = "voxelsight.cli.tasks"
_POLL_SECONDS = 0.7


def start(task: str, title: str, **arguments: Any) -> None:
    Jobs(Workspace()).start(_WORKER, task, title, arguments)
    st.rerun()


def start_enhancing(
    analysis: Analysis,
    title: str,
    settings: Sequence[Settings] = (),
    stimuli: list[str] | None = None,
) -> None:
    """Run these settings, or the analysis's own, on these stimuli or all."""
    start(
        "enhance",
        title,
        project=analysis.project.id,
        subject=analysis.subject,
        settings=[one.model_dump(mode="json") for one in settings or [analysis.settings]],
        stimuli=stimuli,
    )


def is_running(task: str, **arguments: Any) -> bool:
    """Whether a job of this task, with at least these arguments, is under way."""
    return any(
        job.is_active and job.task == task and arguments.items() <= job.arguments.items()
        for job in Jobs(Workspace()).all()
    )


def show_panel() -> None:
    jobs = Jobs(Workspace())
    active = []
    for job in jobs.all():
        if job.is_active:
            active.append(job.id)
        elif job.state == "failed":
            with st.container(horizontal=True, vertical_alignment="center"):
                st.error(look.plain(f"{job.title} failed. {job.error}"), icon=":material/error:")
                st.button("Dismiss", f"dismiss_{job.id}", on_click=jobs.dismiss, args=[job.id])
        else:
            st.toast(look.plain(f"{job.title}: {job.state}"))
            jobs.dismiss(job.id)
    if active:
        _show_progress(jobs, active)


@st.fragment(run_every=_POLL_SECONDS)
def _show_progress(jobs: Jobs, active: list[str]) -> None:
    for job_id in active:
        job = jobs.get(job_id)
        if job is None or not job.is_active:
            st.rerun()
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.progress(job.share, f"**{look.plain(job.title)}** · {look.plain(job.step)}")
            st.button("Cancel", f"cancel_{job_id}", on_click=jobs.cancel, args=[job_id])
