"""Built-in reconstruction methods, and the import of outside reconstructions."""

from voxelsight.core.reconstruction.importing import Pairing, pair_folder
from voxelsight.core.reconstruction.methods import RECONSTRUCTORS, reconstruct_subject

__all__ = ["RECONSTRUCTORS", "Pairing", "pair_folder", "reconstruct_subject"]
