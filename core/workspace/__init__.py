"""Stored results and background jobs."""

from voxelsight.core.workspace.folder import Workspace

__all__ = ["Workspace"]
