"""Classification of conditions, permutation tests and searchlights."""

from voxelsight.core.mvpa.bench import Bench
from voxelsight.core.mvpa.classification import cross_validate, permutation_test
from voxelsight.core.mvpa.geometry import Points, Surface, Volume, fsaverage
from voxelsight.core.mvpa.models import CLASSIFIERS
from voxelsight.core.mvpa.opening import open_experiment
from voxelsight.core.mvpa.samples import Samples, make_samples
from voxelsight.core.mvpa.searchlights import searchlight
from voxelsight.core.mvpa.settings import Plan, Preparation, Selection

__all__ = [
    "CLASSIFIERS",
    "Bench",
    "Plan",
    "Points",
    "Preparation",
    "Samples",
    "Selection",
    "Surface",
    "Volume",
    "cross_validate",
    "fsaverage",
    "make_samples",
    "open_experiment",
    "permutation_test",
    "searchlight",
]
