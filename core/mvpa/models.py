"""The classifiers by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from voxelsight.core.errors import check_option
from voxelsight.core.mvpa.lda import ShrinkageLda
from voxelsight.core.mvpa.learners import Learner, Refitted, Ridge, SmoothLda, Split
from voxelsight.core.mvpa.settings import CLOSED_FORM, DEFAULT_MODEL
from voxelsight.core.registry import Registry

Model = Any
"""A name from `model_names`, or an unfitted scikit-learn classifier."""


def _sgd(seed: int, **options: Any) -> Any:
    from sklearn.linear_model import SGDClassifier

    return SGDClassifier(random_state=seed, **options)


def _logistic(seed: int) -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(max_iter=1000)


def _mlp(seed: int) -> Any:
    from sklearn.neural_network import MLPClassifier

    return MLPClassifier(hidden_layer_sizes=(128,), max_iter=500, random_state=seed)


def _lda(seed: int) -> Any:
    return ShrinkageLda()


CLASSIFIERS: Registry[Callable[[int], Any]] = Registry(
    "classifier",
    {
        "lda": _lda,
        "logistic": _logistic,
        "sgd": _sgd,
        "sgd-l1": partial(_sgd, penalty="l1", alpha=0.01),
        "mlp": _mlp,
    },
)
"""Factories that take a seed and return a scikit-learn classifier."""

_ROTATABLE = (_sgd, _logistic)
_OTHER_NAMES = {"sgd-l2": "sgd", "shrinkage-lda": "lda"}


def model_names() -> list[str]:
    return [*CLOSED_FORM, *CLASSIFIERS.names()]


def model_name(written: str) -> str:
    """The model's own spelling of a name."""
    other = _OTHER_NAMES.get(written.casefold())
    return other or check_option("model", written, model_names())


def ridge_penalty(model: Model) -> float | None:
    """The penalty of ``"ridge"``, or of a RidgeClassifier that sets nothing else."""
    if isinstance(model, str):
        return 1.0 if model_name(model) == "ridge" else None
    from sklearn.linear_model import RidgeClassifier

    if type(model) is not RidgeClassifier or np.ndim(model.alpha) or not model.alpha > 0:
        return None
    is_plain = model.get_params() == RidgeClassifier(model.alpha).get_params()
    return float(model.alpha) if is_plain else None


def is_smooth_lda(model: Model) -> bool:
    return isinstance(model, str) and model_name(model) == DEFAULT_MODEL


def is_closed_form(model: Model) -> bool:
    return is_smooth_lda(model) or ridge_penalty(model) is not None


def learner_for(model: Model, seed: int) -> Callable[[Split], Learner]:
    if is_smooth_lda(model):
        return SmoothLda
    if alpha := ridge_penalty(model):
        return partial(Ridge, alpha)
    if not isinstance(model, str):
        return partial(Refitted, partial(_seeded_copy, model, seed), False)
    factory = CLASSIFIERS.get(model_name(model))
    return partial(Refitted, partial(factory, seed), factory in _ROTATABLE)


def _seeded_copy(model: Any, seed: int) -> Any:
    from sklearn.base import clone

    settings = model.get_params()
    unseeded = [n for n in settings if n.endswith("random_state") and settings[n] is None]
    return clone(model).set_params(**dict.fromkeys(unseeded, seed))
