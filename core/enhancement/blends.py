"""The built-in blends."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from voxelsight.core.enhancement.interfaces import Enhanced, Generator, Request
from voxelsight.core.workspace.store import Recipe

_N_DRAWS = 6
_ACCELERATOR_BATCH = 8
_FEATURE_WEIGHT = 1.0
_CONFIDENCE_WEIGHT = 0.5


@dataclass(frozen=True)
class LayoutBlend:
    """Choose the candidate that fits best, and give it the reconstruction's colours."""

    fidelity: float = 0.5
    n_categories = 3

    @property
    def label(self) -> str:
        return f"layout blend (fidelity {self.fidelity:g})"

    def recipe(self) -> Recipe:
        return {"layout": 1, "fidelity": self.fidelity}

    def batch_size(self) -> int:
        return 1

    def enhance(self, requests: Sequence[Request], generator: Generator) -> list[Enhanced]:
        from voxelsight.core.enhancement.layout import recolour

        chosen = [choose_candidate(request, generator) for request in requests]
        return [
            replace(one, picture=recolour(one.generated, request.reconstruction, self.fidelity))
            for one, request in zip(chosen, requests, strict=True)
        ]


def choose_candidate(request: Request, generator: Generator) -> Enhanced:
    """Add up each candidate's fit of layout, its fit of features, and its class's log weight."""
    from voxelsight.core.enhancement.layout import best_framing

    total, side = sum(request.classes.values()), len(request.reconstruction)
    candidates, scores = [], []
    for wnid, weight in request.classes.items():
        for drawn in generator.draw(wnid, request.seed, math.ceil(_N_DRAWS * weight / total), side):
            framed, fit = best_framing(drawn, request.reconstruction)
            candidates.append(Enhanced(framed, framed, wnid))
            scores.append(fit + _CONFIDENCE_WEIGHT * math.log(weight))
    if request.feature_fit and len(candidates) > 1:
        fits = request.feature_fit([candidate.generated for candidate in candidates])
        return candidates[int(np.argmax(scores + _FEATURE_WEIGHT * fits))]
    return candidates[int(np.argmax(scores))]


@dataclass(frozen=True)
class PaperBlend:
    """Style transfer, with content from one generated picture and style from the reconstruction."""

    network: str = "vgg16.tv_in1k"
    n_categories = 1

    @property
    def label(self) -> str:
        return f"the paper's blend (style transfer on {self.network})"

    def recipe(self) -> Recipe:
        return {"paper": 1, "network": self.network}

    def batch_size(self) -> int:
        from voxelsight.core.devices import best_device

        return 1 if best_device().type == "cpu" else _ACCELERATOR_BATCH

    def enhance(self, requests: Sequence[Request], generator: Generator) -> list[Enhanced]:
        from voxelsight.core.enhancement.style_transfer import transfer_style

        drawn = NoBlend().enhance(requests, generator)
        styles = [request.reconstruction for request in requests]
        pictures = transfer_style([one.generated for one in drawn], styles, self.network)
        return [replace(one, picture=picture) for one, picture in zip(drawn, pictures, strict=True)]


@dataclass(frozen=True)
class NoBlend:
    """The generator's first picture of the first class: a control that sees no reconstruction."""

    label = "no blend"
    n_categories = 1

    def recipe(self) -> Recipe:
        return {"none": 1}

    def batch_size(self) -> int:
        return 1

    def enhance(self, requests: Sequence[Request], generator: Generator) -> list[Enhanced]:
        drawn = []
        for request in requests:
            wnid = next(iter(request.classes))
            (generated,) = generator.draw(wnid, request.seed, 1, len(request.reconstruction))
            drawn.append(Enhanced(generated, generated, wnid))
        return drawn
