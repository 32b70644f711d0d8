"""The one folder that holds everything a user makes."""

import json
import os
from pathlib import Path

from platformdirs import user_data_path

from voxelsight.core.errors import InputError
from voxelsight.core.files import write_whole
from voxelsight.core.workspace.store import Store

FORMAT = 1
WORKSPACE_VARIABLE = "VOXELSIGHT_WORKSPACE"


class Workspace:
    """Open a workspace, making it if need be.

    Parameters
    ----------
    root : Path, optional
        By default ``$VOXELSIGHT_WORKSPACE``, or else the user's data folder.
    """

    def __init__(self, root: Path | str | None = None) -> None:
        chosen = root or os.environ.get(WORKSPACE_VARIABLE) or user_data_path("voxelsight")
        self.root = Path(chosen).expanduser().resolve()
        self.store = Store(self.root / "results")
        self.models = self.root / "models"
        marker = self.root / "workspace.json"
        if not marker.exists():
            write_whole(marker, json.dumps({"format": FORMAT}).encode())
        try:
            is_newer = json.loads(marker.read_bytes())["format"] > FORMAT
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{marker} was not written by Voxelsight. Choose another workspace folder."
            ) from error
        if is_newer:
            raise InputError(f"{self.root} was written by a newer Voxelsight. Upgrade to open it.")

    def portable(self, path: Path) -> str:
        """Write a path so that, if it lies in the workspace, it survives a move."""
        full = path.expanduser().resolve()
        return (
            full.relative_to(self.root).as_posix() if full.is_relative_to(self.root) else str(full)
        )

    def locate(self, portable: str) -> Path:
        return self.root / portable
