"""Choosing and starting analyses of MEG and EEG."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from voxelsight.core.meg import CURED_VAE, METHODS, MegDataset, MegSettings, VaeSettings
from voxelsight.core.meg.settings import Filtering, settings_for
from voxelsight.pages import jobs, look

_EVALUATIONS = {
    (None,): "Follow the data",
    ("across",): "Across subjects",
    ("within",): "Within subjects",
    ("across", "within"): "Both, to see the gap",
}
_VAES = {"As in the study": VaeSettings(), "With the cures for collapse": CURED_VAE}


def start(dataset: MegDataset, analyses: Sequence[tuple[str, MegSettings]]) -> None:
    jobs.start(
        "meg_analyse",
        f"Analysing {dataset.path.name}",
        path=dataset.portable,
        analyses=[(name, settings.model_dump(mode="json")) for name, settings in analyses],
    )


def start_default(dataset: MegDataset) -> None:
    dataset.check([MegSettings()])
    start(dataset, [(name, MegSettings()) for name in ("overview", "decode", "over_time")])


def render(dataset: MegDataset) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        methods = st.multiselect("Methods", list(METHODS), ["xdawn"])
        st.caption("  \n".join(f"**{method}**: {METHODS[method]}" for method in methods))
        evaluations = look.choice(left, "Evaluation", _EVALUATIONS, None)
        options: dict[str, Any] = {
            "adapt": st.checkbox(
                "Use test trials without their labels",
                value=True,
                help="To re-centre each test subject, and to train one VAE. Results say so.",
            ),
            "relabel": st.checkbox(
                "Relabel each test subject, as the winner did",
                help="Across subjects only. It helps most subjects and harms some.",
            ),
            "shuffle": st.checkbox("Shuffle the labels, as a control"),
        }
        over_time = st.checkbox("Also decode at each time")
        has_unlabelled = len(dataset.cohort.labelled) < len(dataset.cohort.recordings)
        submit = has_unlabelled and st.checkbox("Also predict the unlabelled subjects")
    with right:
        options |= _preparation(dataset)
    if "vae" in methods:
        with st.container(border=True):
            options["vae"] = _vae()
    if st.button("Run", type="primary", disabled=not methods):
        chosen = settings_for(methods, evaluations, **options)
        dataset.check(chosen)
        extras = [
            name for name, wanted in (("over_time", over_time), ("submission", submit)) if wanted
        ]
        st.session_state["meg_wanted_view"] = "Results"
        start(
            dataset, [*(("decode", one) for one in chosen), *((name, chosen[0]) for name in extras)]
        )


def _preparation(dataset: MegDataset) -> dict[str, Any]:
    options: dict[str, Any] = {}
    left, right = st.columns(2)
    if len(labels := dataset.cohort.labels) > 2:
        tags = sorted({tag for label in labels if "/" in label for tag in label.split("/")})
        choices = list(dict.fromkeys([*labels, *tags]))
        options["classes"] = (
            left.selectbox("First class", choices),
            right.selectbox("Second class", choices, index=1),
        )
    unset: dict[str, Any] = {"value": None, "placeholder": "As the method"}
    window = (
        left.number_input("From (s)", step=0.1, **unset),
        right.number_input("To (s)", step=0.1, **unset),
    )
    ends = tuple(
        usual if end is None else end for end, usual in zip(window, Filtering(), strict=False)
    )
    return options | {
        "window": None if window == (None, None) else ends,
        "highpass": left.number_input("High-pass (Hz)", 0.01, step=0.5, **unset),
        "lowpass": right.number_input("Low-pass (Hz)", 1.0, step=5.0, **unset),
        "reject": left.number_input(
            "Drop EEG trials beyond (µV)", 1.0, value=None, step=5.0, placeholder="Keep all"
        ),
        "notch": look.choice(
            right,
            "Mains peak in spectra",
            {None: "Keep", 50: "Remove 50 Hz", 60: "Remove 60 Hz"},
            None,
        ),
    }


def _vae() -> VaeSettings:
    old = _VAES[st.radio("VAE", list(_VAES), horizontal=True)]
    first, second, third = st.columns(3)
    networks = {"conv": "Convolutional", "dense": "Fully connected"}
    domains = {"frequency": "Spectra, without phase", "time": "Waveforms"}
    losses = {"mean": "Averaged over a trial", "sum": "Summed over a trial"}
    return VaeSettings(
        network=look.choice(first, "Network", networks, old.network),
        domain=look.choice(first, "Input", domains, old.domain),
        steps=first.number_input("Training steps", 10, 1_000_000, old.steps, 100),
        kernel=second.number_input("Kernel side", 2, 16, old.kernel),
        depth=second.number_input("Layers", 1, 6, old.depth),
        latent=second.number_input("Latent dimensions", 1, 1024, old.latent),
        loss=look.choice(third, "BCE", losses, old.loss),
        beta=third.number_input("KL weight", 0.01, 100.0, float(old.beta), 0.1),
        warm_up=third.number_input(
            "KL warm-up, share of training", 0.0, 1.0, float(old.warm_up), 0.1
        ),
    )
