"""Network features of pictures."""

from voxelsight.core.features.sources import FeatureBank, feature_source
from voxelsight.core.features.space import Features, FeatureSpace

__all__ = ["FeatureBank", "FeatureSpace", "Features", "feature_source"]
