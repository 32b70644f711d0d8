"""What the dashboard can run as a background job. Running this module works on one job."""

import sys
from collections.abc import Callable
from typing import Any

from voxelsight.core.decoding import DecodingSettings
from voxelsight.core.downloads import download
from voxelsight.core.enhancement import biggan
from voxelsight.core.evaluation.network_metrics import network_scores
from voxelsight.core.meg import tasks as meg_tasks
from voxelsight.core.mvpa import tasks as mvpa_tasks
from voxelsight.core.parallel import configured_scheduler
from voxelsight.core.pipeline import Analysis, Project, Settings, Sweep, public_data
from voxelsight.core.pipeline.result_sets import analyses_run, result_sets
from voxelsight.core.progress import Progress, span, steps
from voxelsight.core.report.tables import Scoreboard
from voxelsight.core.workspace import Workspace
from voxelsight.core.workspace.jobs import Jobs


def demo(workspace: Workspace, progress: Progress) -> Project:
    """Make the demo, with both of the paper's rater studies ready to run."""
    from voxelsight.core.pipeline.demo import make_demo
    from voxelsight.core.pipeline.result_sets import comparison_of
    from voxelsight.studies import create_paper_studies

    project = make_demo(workspace, span(progress, 0, 0.9))
    mvpa_tasks.make_demo(workspace, span(progress, 0.9, 0.95))
    meg_tasks.make_demo(workspace, span(progress, 0.95, 1))
    comparison = comparison_of(result_sets([Analysis(project, project.dataset.subject_names[0])]))
    if comparison:
        create_paper_studies(workspace, comparison, "Demo")
    return project


def decode(
    workspace: Workspace,
    progress: Progress,
    project: str,
    subjects: list[str],
    settings: dict[str, Any],
) -> None:
    decodings = Project(workspace, project).decodings
    for subject, part in steps(subjects, progress):
        decodings.run(subject, DecodingSettings(**settings), part)


def sweep(workspace: Workspace, progress: Progress, project: str, cells: dict[str, Any]) -> None:
    Project(workspace, project).decodings.run_sweep(
        Sweep(**cells), progress, configured_scheduler()
    )


def prepare(workspace: Workspace, progress: Progress, project: str, subject: str | None) -> None:
    Analysis(Project(workspace, project), subject).prepare(progress)


def reconstruct(
    workspace: Workspace, progress: Progress, project: str, subject: str, settings: dict[str, Any]
) -> None:
    Analysis(Project(workspace, project), subject, Settings(**settings)).reconstruct(progress)


def enhance(
    workspace: Workspace,
    progress: Progress,
    project: str,
    subject: str | None,
    settings: list[dict[str, Any]],
    stimuli: list[str] | None = None,
) -> None:
    opened = Project(workspace, project)
    for one, part in steps(settings, progress):
        Analysis(opened, subject, Settings(**one)).run(stimuli, part, configured_scheduler())


def score(
    workspace: Workspace,
    progress: Progress,
    project: str,
    subject: str | None,
    sets: list[str],
    metrics: list[str],
) -> None:
    available = result_sets(analyses_run(Project(workspace, project), subject))
    board = Scoreboard([one for one in available if one.name in sets])
    for (metric, one), part in steps([(m, s) for m in metrics for s in board.sets], progress):
        network_scores(metric, board.stimulus_files, one.pictures, workspace, part)


def preview(
    workspace: Workspace, progress: Progress, project: str, subject: str | None, classes: list[str]
) -> None:
    enhancer = Analysis(Project(workspace, project), subject).enhancer
    for wnid, part in steps(classes, progress):
        part(0, "Generating")
        enhancer.draw_preview(wnid)


def fetch_biggan(workspace: Workspace, progress: Progress) -> None:
    download(biggan.WEIGHTS, workspace.models, progress)


TASKS: dict[str, Callable[..., object]] = {
    "demo": demo,
    "decode": decode,
    "sweep": sweep,
    "prepare": prepare,
    "reconstruct": reconstruct,
    "enhance": enhance,
    "score": score,
    "preview": preview,
    "fetch_biggan": fetch_biggan,
    "fetch_release": public_data.fetch_release,
    "reproduce_paper": public_data.reproduce_paper,
    **mvpa_tasks.TASKS,
    **meg_tasks.TASKS,
}

if __name__ == "__main__":
    Jobs(Workspace(sys.argv[1])).work(sys.argv[2], TASKS.__getitem__)
