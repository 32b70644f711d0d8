"""MEG and EEG: the choice of data, and each view of it."""

from collections.abc import Callable

import streamlit as st

from voxelsight.core.errors import EXPECTED_ERRORS, explain
from voxelsight.core.meg import Decoding, MegDataset, Overview, Timecourse, list_datasets
from voxelsight.core.meg.tasks import DEMO_FOLDER
from voxelsight.pages import context, jobs, look, meg_form, meg_results, meg_signals

_FORMATS = """
One file a subject, in one folder:

- **MNE epochs**, named `...-epo.fif`
- **DecMeg2014** files, `train_subject01.mat` and so on
- **`.npz` or `.mat`** with `X` (trials, channels, samples), `y`, `sfreq` in Hz and `tmin` in
  seconds; optionally `run` and `ch_names`
"""


def render() -> None:
    st.session_state["simulated"] = False
    datasets = list_datasets(context.workspace())
    badge = st.container()
    look.heading("MEG and EEG", "Tell two classes apart from epochs, within and across subjects.")
    if not datasets:
        _offer_data(datasets)
        return
    dataset = _select(datasets)
    try:
        with st.spinner("Checking the files", show_time=True):
            decodings, overviews = dataset.results(Decoding), dataset.results(Overview)
        found = [*decodings, *overviews]
        is_simulated = found[0].info["simulated"] if found else dataset.cohort.simulated
    except EXPECTED_ERRORS as error:
        st.error(look.plain(explain(error)), icon=":material/error:")
        _offer_data(datasets)
        return
    if is_simulated:
        st.session_state["simulated"] = True
        with badge:
            look.simulated_badge()
    views: dict[str, Callable[[], None]] = {
        "Results": lambda: meg_results.render(dataset, decodings, dataset.results(Timecourse)),
        "Signals": lambda: meg_signals.render(meg_signals.responses, dataset, overviews, decodings),
        "Maps": lambda: meg_signals.render(meg_signals.maps, dataset, overviews, decodings),
        "VAE": lambda: meg_results.render_vae(decodings),
        "New analysis": lambda: meg_form.render(dataset),
        "Open data": lambda: _offer_data(datasets),
    }
    if wanted := st.session_state.pop("meg_wanted_view", None):
        st.session_state["meg_view"] = wanted
    look.choose_view(views, "meg_view")()


def _select(datasets: list[MegDataset]) -> MegDataset:
    by_id, state = {dataset.id: dataset for dataset in datasets}, st.session_state
    if fresh := [one for one in by_id if one not in state.get("known_epochs", by_id)]:
        context.choose("epochs", fresh[-1])
    state["known_epochs"] = list(by_id)
    names = [dataset.path.name for dataset in datasets]
    labels = {
        one.id: one.path.name if names.count(one.path.name) == 1 else one.portable
        for one in datasets
    }
    with st.sidebar:
        dataset = by_id[
            context.linked_select("Data set", "epochs", list(by_id), labels.__getitem__)
        ]
        hint = "Its files and results stay, and return if you open it again."
        st.button("Take off the list", on_click=dataset.forget, help=hint, type="tertiary")
    return dataset


def _offer_data(datasets: list[MegDataset]) -> None:
    own, demo = st.columns([3, 2], gap="large")
    with own.container(border=True), look.errors_shown():
        st.subheader("Your own epochs", anchor=False)
        st.markdown(_FORMATS)
        with st.form("meg_open", border=False):
            path = look.path_input("Folder or file")
            is_submitted = st.form_submit_button("Open", type="primary")
        if is_submitted and path:
            dataset = MegDataset(path, context.workspace())
            has_two_classes = len(dataset.cohort.labels) == 2
            dataset.remember()
            context.choose("epochs", dataset.id)
            st.session_state["meg_wanted_view"] = "Results" if has_two_classes else "New analysis"
            if has_two_classes:
                meg_form.start_default(dataset)
            st.rerun()
    with demo.container(border=True):
        st.subheader("A simulated example", anchor=False)
        st.markdown(
            "Four small subjects who see faces and scrambled faces, and differ in where and when "
            "they respond. The main methods run on them in a few seconds."
        )
        is_listed = any(dataset.portable == DEMO_FOLDER for dataset in datasets)
        label = "Run the example again" if is_listed else "Make the example"
        if st.button(label, disabled=jobs.is_running("meg_demo")):
            st.session_state["meg_wanted_view"] = "Results"
            jobs.start("meg_demo", "Simulated MEG")
