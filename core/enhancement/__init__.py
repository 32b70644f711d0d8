"""Generators, and the blends that merge their pictures with reconstructions."""

from voxelsight.core.enhancement.choices import BLENDS, GENERATORS
from voxelsight.core.enhancement.enhancer import Enhancement, Enhancer, Task
from voxelsight.core.enhancement.interfaces import Enhanced, EnhancementSettings, Request

__all__ = [
    "BLENDS",
    "GENERATORS",
    "Enhanced",
    "Enhancement",
    "EnhancementSettings",
    "Enhancer",
    "Request",
    "Task",
]
