"""Built-in reconstruction methods, and the import of outside reconstructions."""

from voxelsight.core.reconstruction.importing import Pairing, pair_folder, result_folders
from voxelsight.core.reconstruction.interface import Examples, Method, TrainingSettings
from voxelsight.core.reconstruction.journal import Journal
from voxelsight.core.reconstruction.methods import RECONSTRUCTORS, reconstruct_subject

__all__ = [
    "RECONSTRUCTORS",
    "Examples",
    "Journal",
    "Method",
    "Pairing",
    "TrainingSettings",
    "pair_folder",
    "reconstruct_subject",
    "result_folders",
]
