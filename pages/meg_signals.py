"""MEG and EEG signals by class: evoked responses, spectra and sensor maps."""

import pandas as pd
import streamlit as st

from voxelsight.core.meg import Decoding, MegDataset, MegSettings, Overview
from voxelsight.core.meg.signal_figures import Signals
from voxelsight.pages import look, meg_form

_KINDS = {"grad": "Gradiometers", "mag": "Magnetometers", "eeg": "EEG", "sensor": "All sensors"}


def render(dataset: MegDataset, overviews: list[Overview], decodings: list[Decoding]) -> None:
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
    signals = Signals(overview, look.choice(second, "Sensors", kinds, "mag"), subject)
    peak_channel, peak_sample = signals.peak()
    channel = look.choice(third, "Channel", dict(enumerate(signals.channels)), peak_channel)
    left, right = st.columns(2, gap="large")
    with left:
        figure = signals.responses(channel)
        look.show_chart(figure, "Time after the stimulus (s)", "Evoked response (file's unit)", 300)
        st.caption("Below 40 Hz, less any baseline. It opens on the channel that differs most.")
    with right:
        look.show_chart(signals.spectra(), "Frequency (Hz)", "Power (unit² / Hz)", 300)
        st.caption("The mean over trials and these sensors. Spectra keep amplitude and lose phase.")
    _maps(signals, peak_sample)
    _subjects(overview)


def _maps(signals: Signals, peak_sample: int) -> None:
    st.subheader("Where the classes differ", anchor=False)
    first, second = signals.overview.info["classes"]
    if signals.has_positions:
        sample = st.select_slider(
            "Time of the maps",
            range(len(signals.times)),
            peak_sample,
            format_func=lambda at: f"{signals.times[at]:.3f} s",
        )
        titles = (first, second, f"{second} less {first}")
        for column, title, figure in zip(
            st.columns(3), titles, signals.sensor_maps(sample), strict=True
        ):
            with column:
                st.markdown(f"**{look.plain(title)}**")
                look.show_figure(figure.update_layout(meta=title), 260)  # Streamlit refuses twins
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
