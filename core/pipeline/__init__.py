"""The stages joined up, over a workspace."""

from voxelsight.core.pipeline.analysis import Analysis
from voxelsight.core.pipeline.project import Project, add_project, list_projects
from voxelsight.core.pipeline.settings import Settings, Sweep

__all__ = ["Analysis", "Project", "Settings", "Sweep", "add_project", "list_projects"]
