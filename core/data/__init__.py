"""Data sets: their readers, downloads and the simulated demo."""

from voxelsight.core.data.dataset import Dataset, Subject
from voxelsight.core.data.opening import open_dataset

__all__ = ["Dataset", "Subject", "open_dataset"]
