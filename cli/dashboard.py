"""Commands that open the dashboard and fill it."""

import os
from pathlib import Path
from typing import Annotated

import typer

from voxelsight.cli.common import (
    JsonOption,
    SchedulerOption,
    WorkspaceOption,
    progress_line,
    report,
)
from voxelsight.core.parallel import SCHEDULER_VARIABLE


def serve(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Default: 8501 or the next free one.")
    ] = None,
    host: Annotated[
        str, typer.Option(help="Beyond loopback, set $VOXELSIGHT_PASSWORD.")
    ] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open a browser window.")] = True,
    scheduler: SchedulerOption = None,
    workspace: WorkspaceOption = None,
) -> None:
    """Open the dashboard."""
    from streamlit.web.cli import main as streamlit

    from voxelsight.core.access import check_binding, is_loopback
    from voxelsight.core.workspace.folder import WORKSPACE_VARIABLE, Workspace

    check_binding(host)
    os.environ[WORKSPACE_VARIABLE] = str(Workspace(workspace).root)
    os.environ[SCHEDULER_VARIABLE] = scheduler or ""
    options = [f"--server.address={host}"]
    if not is_loopback(host):
        options.append("--server.allowedHosts=*")
    if port:
        options.append(f"--server.port={port}")
    if not browser:
        options.append("--server.headless=true")
    streamlit(["run", str(Path(__file__).parents[1] / "app.py"), *options], prog_name="streamlit")


def demo(workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """Simulate an experiment and run every stage on it (downloads 47 MB once)."""
    from voxelsight.cli import tasks
    from voxelsight.core.workspace import Workspace

    with progress_line() as progress:
        project = tasks.demo(Workspace(workspace), progress)
    facts = {"path": str(project.dataset.root), "simulated": True}
    report(as_json, facts, [f"The demo is in {facts['path']}. See it with: voxelsight app"])
