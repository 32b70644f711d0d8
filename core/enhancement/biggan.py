"""BigGAN-deep as a generator, and where its weights come from."""

from dataclasses import dataclass
from pathlib import Path

from voxelsight.core.arrays import Picture
from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.downloads import RemoteFile
from voxelsight.core.errors import InputError, MissingWeightsError
from voxelsight.core.files import file_digest, visible_entries
from voxelsight.core.pictures import resize
from voxelsight.core.workspace.store import Recipe

_NAME = "biggan-deep-256-pytorch_model.bin"
WEIGHTS = RemoteFile(_NAME, f"https://s3.amazonaws.com/models.huggingface.co/biggan/{_NAME}", 224)
_VERSION = 1


@dataclass(frozen=True)
class BigGanGenerator:
    """Pictures of the 1,000 ImageNet classes.

    Parameters
    ----------
    weights : Path
        A checkpoint under any name, or a folder that holds one. It is needed only to draw.
    """

    weights: Path
    truncation: float = 0.4
    scope = "biggan"

    @property
    def classes(self) -> tuple[str, ...]:
        return wordnet().imagenet

    @property
    def label(self) -> str:
        checkpoint = self.checkpoint()
        return (
            f"BigGAN-deep ({checkpoint.name}, sha256 {file_digest(checkpoint)[:8]}, "
            f"truncation {self.truncation:g})"
        )

    def checkpoint(self) -> Path:
        if self.weights.is_file():
            return self.weights
        if not self.weights.is_dir():
            raise MissingWeightsError(
                f"BigGAN's weights are not at {self.weights}. Download them ({WEIGHTS.size}) from "
                f"{WEIGHTS.source}, name a file that holds them, or use the exemplar generator."
            )
        found = [file for file in visible_entries(self.weights) if file.suffix == ".bin"]
        if len(found) != 1:
            raise InputError(
                f"{self.weights} holds {len(found)} .bin files. Name BigGAN's checkpoint itself."
            )
        return found[0]

    def recipe(self, wnid: str) -> Recipe:
        weights = file_digest(self.checkpoint())
        return {"biggan": _VERSION, "weights": weights, "truncation": self.truncation}

    def draw(self, wnid: str, seed: int, most: int, side: int) -> list[Picture]:
        from voxelsight.core.enhancement.biggan_network import generate

        index = self.classes.index(wnid)
        pictures = generate(self.checkpoint(), self.truncation, index, seed, most)
        return [resize(picture, side) for picture in pictures]
