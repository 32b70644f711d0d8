"""The settings of a new classification or searchlight."""

from typing import Any

import streamlit as st

from voxelsight.core.mvpa import Bench, Plan, Preparation, Selection, public
from voxelsight.core.mvpa.bench import Entry
from voxelsight.core.mvpa.geometry import HEMISPHERES
from voxelsight.core.mvpa.models import model_names
from voxelsight.core.mvpa.settings import MAX_PERMUTATIONS, MODEL_TITLES
from voxelsight.pages import jobs, look

_SPACES = {
    None: "The ROI, or all there is",
    "roi": "ROI mask",
    "brain": "Whole brain",
    "atlas": "Atlas regions",
    "surface": "Surface (fsaverage5)",
}
_SCALING = {None: "As the layout needs", True: "Z-score", False: "None"}
_TRENDS = {0: "None", 1: "Linear", 2: "Quadratic", 3: "Cubic"}
_PERMUTATIONS = (
    "By default 1,000, or 100 in a searchlight. Models other than smooth LDA and ridge, and "
    "ANOVA selection, are refitted for each permutation, so for them the default is none."
)


def render(bench: Bench, entries: list[Entry]) -> None:
    experiment = bench.experiment
    seen = {c for entry in entries for one in entry.outcomes.values() for c in one.conditions}
    with st.form(f"classify_{bench.id}", border=False):
        left, middle, right = st.columns(3)
        models = left.multiselect(
            "Models",
            model_names(),
            format_func=lambda name: MODEL_TITLES.get(name, name),
            placeholder="Smooth LDA; ridge in a searchlight",
        )
        kinds = {False: "All features together", True: "Searchlight"}
        plan: dict[str, Any] = {
            "searchlight": look.choice(left, "Classify", kinds, False),
            "n_permutations": left.number_input(
                "Permutations", 0, MAX_PERMUTATIONS, None, placeholder="Default", help=_PERMUTATIONS
            ),
        }
        preparation: dict[str, Any] = {
            "space": look.choice(middle, "Features", _SPACES, None),
            "mask": middle.selectbox(
                "Mask, ROI or hemisphere",
                [*experiment.masks, *HEMISPHERES],
                None,
                placeholder="Default, or type a name or path",
                accept_new_options=True,
            ),
            "atlas": middle.selectbox(
                "Atlas",
                list(public.DIFUMO),
                None,
                placeholder="None, or type a path",
                accept_new_options=True,
                help="A DiFuMo atlas is downloaded from osf.io once. It needs data in MNI space.",
            ),
            "block_means": look.choice(
                right, "Samples", {False: "Single volumes", True: "Block means"}, False
            ),
            "conditions": right.multiselect(
                "Conditions", sorted(seen), placeholder="All but rest", accept_new_options=True
            ),
        }
        subjects = right.multiselect("Subjects", experiment.subjects, placeholder="All")
        with st.expander("Cleaning, selection and files"):
            selection = _details(plan, preparation)
        if not st.form_submit_button("Run", type="primary"):
            return
    common = {"preparation": Preparation(**preparation), "selection": Selection(**selection)}
    plans = [Plan(**plan, **common, model=model or None) for model in models or [""]]
    jobs.start(
        "mvpa_run",
        f"{'Searching' if plan['searchlight'] else 'Classifying'} {experiment.name}",
        place=bench.place,
        subjects=subjects,
        plans=[one.model_dump(mode="json") for one in plans],
    )


def _details(plan: dict[str, Any], preparation: dict[str, Any]) -> dict[str, Any]:
    """Add the rarer settings to these two, and return those of the selection."""
    runs, folds, models, files = st.columns(4)
    preparation |= {
        "detrend": look.choice(runs, "Trend removed from each run", _TRENDS, 0),
        "scale": look.choice(runs, "Scaling within each run", _SCALING, None),
        "shift": runs.number_input(
            "Haemodynamic shift (s)", 0.0, 30.0, None, 0.5, placeholder="5 for events, else 0"
        ),
    }
    selection = {
        "n_features": folds.number_input(
            "Best features by ANOVA", 1, value=None, placeholder="All"
        ),
        "min_variance": folds.number_input("Variance threshold", 0.0, format="%g"),
        "standardise": look.choice(
            folds, "Standardise in each fold", {True: "Yes", False: "No"}, True
        ),
    }
    plan |= {
        "radius": models.number_input(
            "Searchlight radius (mm)", 0.5, 100.0, None, 1.0, placeholder="6; 3 on the surface"
        ),
        "alpha": models.number_input(
            "Ridge's penalty", 1e-6, 1e9, None, 1.0, "%g", placeholder="1"
        ),
        "seed": models.number_input("Seed", 0, 2**32 - 1),
    }
    with files:
        table = look.path_input("Label table", hint="If it does not lie beside the series.")
    preparation |= {
        "labels": table and str(table),
        "select": files.text_input("BIDS runs", placeholder="task-faces_space-T1w").strip() or None,
        "tr": files.number_input("TR (s)", 0.01, 60.0, None, 0.1, placeholder="From the files"),
        "independent": st.checkbox(
            "Neighbouring samples share no noise, so shuffle them singly and not in blocks"
        ),
    }
    return selection
