"""Rater studies: design, collection in the browser, storage and analysis."""

from voxelsight.studies.catalogue import (
    Study,
    StudySummary,
    create_paper_studies,
    find_study,
    launch,
    list_studies,
)
from voxelsight.studies.design import Design

__all__ = [
    "Design",
    "Study",
    "StudySummary",
    "create_paper_studies",
    "find_study",
    "launch",
    "list_studies",
]
