"""The built-in blends."""

import math
from dataclasses import dataclass

import numpy as np

from voxelsight.core.enhancement.interfaces import Enhanced, Generator, Request
from voxelsight.core.progress import Progress
from voxelsight.core.workspace.store import Recipe

_N_DRAWS = 6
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

    def enhance(self, request: Request, generator: Generator, progress: Progress) -> Enhanced:
        from voxelsight.core.enhancement.layout import recolour

        chosen = choose_candidate(request, generator, progress)
        picture = recolour(chosen.generated, request.reconstruction, self.fidelity)
        return Enhanced(picture, chosen.generated, chosen.wnid)


def choose_candidate(request: Request, generator: Generator, progress: Progress) -> Enhanced:
    """Add up each candidate's fit of layout, its fit of features, and its class's log weight."""
    from voxelsight.core.enhancement.layout import best_framing

    total, side = sum(request.classes.values()), len(request.reconstruction)
    candidates, scores = [], []
    for wnid, weight in request.classes.items():
        progress(0, "Drawing candidates")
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

    def enhance(self, request: Request, generator: Generator, progress: Progress) -> Enhanced:
        from voxelsight.core.enhancement.style_transfer import transfer_style

        drawn = NoBlend().enhance(request, generator, progress)
        picture = transfer_style(drawn.generated, request.reconstruction, self.network, progress)
        return Enhanced(picture, drawn.generated, drawn.wnid)


@dataclass(frozen=True)
class NoBlend:
    """The generator's first picture of the first class: a control that sees no reconstruction."""

    label = "no blend"
    n_categories = 1

    def recipe(self) -> Recipe:
        return {"none": 1}

    def enhance(self, request: Request, generator: Generator, progress: Progress) -> Enhanced:
        wnid = next(iter(request.classes))
        generated = generator.draw(wnid, request.seed, 1, len(request.reconstruction))[0]
        return Enhanced(generated, generated, wnid)
