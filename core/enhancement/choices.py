"""The generators and blends to choose from."""

from collections.abc import Callable, Sequence
from pathlib import Path

from voxelsight.core.enhancement import biggan
from voxelsight.core.enhancement.blends import LayoutBlend, NoBlend, PaperBlend
from voxelsight.core.enhancement.exemplars import open_exemplars
from voxelsight.core.enhancement.interfaces import Blend, EnhancementSettings, Generator
from voxelsight.core.errors import InputError
from voxelsight.core.registry import Registry
from voxelsight.core.workspace import Workspace

GeneratorFactory = Callable[[EnhancementSettings, Workspace, Sequence[Path]], Generator]
"""The paths are the test pictures, given only so that copies of them can be left out."""


def _biggan(settings: EnhancementSettings, workspace: Workspace, _: Sequence[Path]) -> Generator:
    downloaded = workspace.models / biggan.WEIGHTS.name
    weights = workspace.locate(settings.weights) if settings.weights else downloaded
    return biggan.BigGanGenerator(weights, settings.truncation)


def _exemplars(
    settings: EnhancementSettings, workspace: Workspace, test_pictures: Sequence[Path]
) -> Generator:
    if not settings.exemplars:
        raise InputError("The exemplar generator needs a folder of photographs. Name one.")
    return open_exemplars(workspace.locate(settings.exemplars), workspace, test_pictures)


GENERATORS: Registry[GeneratorFactory] = Registry(
    "generator", {"biggan": _biggan, "exemplar": _exemplars}
)
BLENDS: Registry[Callable[[EnhancementSettings], Blend]] = Registry(
    "blend",
    {
        "layout": lambda settings: LayoutBlend(settings.fidelity),
        "paper": lambda settings: PaperBlend(settings.style_network),
        "none": lambda settings: NoBlend(),
    },
)
