"""MEG and EEG signals by class: evoked responses, spectra and sensor maps."""

from collections.abc import Callable

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from voxelsight.core.meg import Decoding, MegDataset, MegSettings, Overview
from voxelsight.core.meg.signal_figures import Signals
from voxelsight.pages import look, meg_form

_KINDS = {"grad": "Gradiometers", "mag": "Magnetometers", "eeg": "EEG", "sensor": "All sensors"}


def render(
    view: Callable[[Signals, DeltaGenerator], None],
    dataset: MegDataset,
    overviews: list[Overview],
    decodings: list[Decoding],
) -> None:
    """Offer the subject and the sensors, then draw ``view`` of them."""
    latest = decodings[-1].settings if decodings else MegSettings()
    matching = [one for one in overviews if one.settings.classes == latest.classes]
    if not matching:
        look.empty_state("The evoked responses and spectra have not been computed yet.")
        if st.button("Compute them", type="primary"):
            meg_form.start(dataset, [("overview", latest)])
        return
    overview = matching[-1]
    first, second, third = st.columns(3)
    names = [subject["name"] for subject in overview.info["subjects"] if subject["n_used"]]
    subjects: dict[int | None, str] = {
        None: "Mean of all subjects",
    }
    subjects.update(enumerate(names))
    kinds = {kind: _KINDS.get(kind, kind) for kind in overview.info["kinds"]}
    subject = look.choice(first, "Subject", subjects, None)
    view(Signals(overview, look.choice(second, "Sensors", kinds, "mag"), subject), third)


def responses(signals: Signals, choices: DeltaGenerator) -> None:
    channel = look.choice(choices, "Channel", dict(enumerate(signals.channels)), signals.peak()[0])
    left, right = st.columns(2, gap="large")
    with left:
        figure = signals.responses(channel)
        look.show_chart(figure, "Time after the stimulus (s)", "Evoked response (file's unit)", 300)
        st.caption("Below 40 Hz, less any baseline. It opens on the channel that differs most.")
    with right:
        look.show_chart(signals.spectra(), "Frequency (Hz)", "Power (unit² / Hz)", 300)
        st.caption("The mean over trials and these sensors. Spectra keep amplitude and lose phase.")
    _subjects(signals.overview)


def maps(signals: Signals, choices: DeltaGenerator) -> None:
    first, second = signals.overview.info["classes"]
    if signals.has_positions:
        sample = choices.select_slider(
            "Time of the maps",
            range(len(signals.times)),
            signals.peak()[1],
            format_func=lambda at: f"{signals.times[at]:.3f} s",
        )
        look.show_figure(signals.sensor_maps(sample), 340)
        pairs = " Each pair of gradiometers is shown by its length." * (signals.kind == "grad")
        st.caption(f"Seen from above, nose up.{pairs}")
    else:
        st.caption("For maps, the files need Vectorview or 10-05 channel names, or `positions`.")
    look.show_chart(signals.differences(), "Time after the stimulus (s)", "Channel", 300)
    st.caption(look.plain(f"The evoked response to {second} less that to {first}."))


def _subjects(overview: Overview) -> None:
    st.subheader("Subjects", anchor=False)
    first, second = overview.info["classes"]
    rows = [
        {
            "Subject": one["name"],
            "Trials": one["n_trials"],
            "Used": f"{used[0]} {first}, {used[1]} {second}"
            if (used := one["n_used"])
            else "No labels",
            "Runs": str(one["n_runs"] or "Not given"),
            "Channels": one["n_channels"],
            "Rate (Hz)": one["sfreq"],
            "Epoch (s)": "{:.2f} to {:.2f}".format(*one["times"]),
        }
        for one in overview.info["subjects"]
    ]
    st.dataframe(pd.DataFrame(rows), hide_index=True)
    look.show_notes(overview.info["notes"])
