"""Voxel selection, regressions and category identification."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from voxelsight.core.decoding.result import Decoding, combine_subjects
from voxelsight.core.decoding.settings import DECODERS, DecodingSettings

if TYPE_CHECKING:
    from voxelsight.core.decoding.experiment import decode_subject
    from voxelsight.core.decoding.identification import CategoryDecoder
    from voxelsight.core.decoding.regression import FeatureDecoder

__all__ = [
    "DECODERS",
    "CategoryDecoder",
    "Decoding",
    "DecodingSettings",
    "FeatureDecoder",
    "combine_subjects",
    "decode_subject",
]

# These need scikit-learn, which a page that only shows stored results should not wait for.
_ON_DEMAND = {
    "CategoryDecoder": "identification",
    "FeatureDecoder": "regression",
    "decode_subject": "experiment",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_DEMAND:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_ON_DEMAND[name]}"), name)
