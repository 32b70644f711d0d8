"""ImageNet picture names, as the Kamitani files pack them into floats."""

import math

from voxelsight.core.categories.wordnet import wordnet


def category_of(number: float) -> str | None:
    """``1443537.022563`` gives ``n01443537``; None if that is no WordNet noun."""
    wnid = f"n{int(number):08}" if math.isfinite(number) else ""
    return wnid if wnid in wordnet() else None


def stimulus_of(number: float) -> str | None:
    """``1621127.01902`` gives ``n01621127_19020``: the six decimals are the picture's number."""
    category = category_of(number)
    return category and f"{category}_{round(number % 1 * 1e6)}"
