"""What the dashboard runs as background jobs on MEG and EEG."""

from collections.abc import Callable

from voxelsight.core.progress import Progress
from voxelsight.core.workspace import Workspace

TASKS: dict[str, Callable[..., object]] = {}


def make_demo(workspace: Workspace, progress: Progress) -> None:
    pass
