"""Classification: choosing the recordings, and the frame around their results."""

import streamlit as st

from voxelsight.core.mvpa import Bench, public, tasks
from voxelsight.core.mvpa.bench import remembered
from voxelsight.pages import classification_form, classification_results, context, jobs, look

_LAYOUTS = """
| Layout | Open |
|---|---|
| NIfTI and labels | `bold.nii.gz`, its folder, or a folder of such folders, as nilearn keeps \
Haxby. `labels.txt` has a label and a run for each volume; masks have `mask` in their names. |
| BIDS | The data set, or an fMRIPrep folder in its `derivatives`. Runs need `events.tsv`. |
| HDF5 | A file with groups `sub-1/run-1` that hold `conditions` and `vtmaskdata`, or `L` and `R`. |
| Plain layout | The folder above `<subject>/trials.csv`. |
"""


def render() -> None:
    look.heading(
        "Classification",
        "Whether the voxels tell conditions apart, how sure that is, and where in the brain.",
    )
    st.session_state["simulated"] = False
    known = remembered(context.workspace())
    if fresh := [key for key in known if key not in st.session_state.get("experiments", known)]:
        context.choose("experiment", fresh[0])
    st.session_state["experiments"] = list(known)
    if not known:
        look.empty_state(
            "No recordings are open for classification yet. Try a simulated subject, open your "
            "own runs, or download Haxby et al.'s."
        )
        _add_data()
        return
    names = [name for name, _ in known.values()]
    labels = {key: n if names.count(n) == 1 else bench.place for key, (n, bench) in known.items()}
    with st.sidebar:
        chosen = context.linked_select("Recordings", "experiment", list(known), labels.__getitem__)
    with look.errors_shown():
        _experiment(known[chosen][1])
    with st.expander("Other recordings", icon=":material/folder_open:"):
        _add_data()
        if st.button(look.plain(f"Take {labels[chosen]} off the list"), type="tertiary"):
            known[chosen][1].forget()
            st.rerun()


def _experiment(bench: Bench) -> None:
    experiment = bench.experiment
    st.session_state["simulated"] = experiment.simulated
    if experiment.simulated:
        look.simulated_badge()
    with st.sidebar:
        subject = context.linked_select("Subject", "person", experiment.subjects)
        st.caption(look.plain(experiment.layout))
    entries = bench.entries()
    with st.expander("New analysis", not entries, icon=":material/tune:"), look.errors_shown():
        classification_form.render(bench, entries)
    if entries:
        classification_results.render(bench, entries, subject)
    else:
        look.empty_state("Nothing has been run on these files as they are now. Press **Run**.")


def _add_data() -> None:
    demo, folder, fetch = st.tabs(["Demo", "Open a folder", "Download Haxby"])
    with demo:
        st.markdown(
            "One simulated subject sees six kinds of object. Two planted patches tell them apart, "
            "and the analyses are the real ones. It takes a few seconds and downloads nothing."
        )
        if st.button("Simulate a subject", type="primary", disabled=jobs.is_running("mvpa_demo")):
            jobs.start("mvpa_demo", "Simulating a subject")
    with folder, look.errors_shown():
        with st.form("open_experiment", border=False):
            path = look.path_input("Folder or file on this machine")
            is_submitted = st.form_submit_button("Open", type="primary")
        if is_submitted and path:
            bench = Bench(context.workspace(), path)
            bench.remember()
            context.choose("experiment", bench.id)
            st.rerun()
    folder.markdown(_LAYOUTS)
    with fetch:
        available = list(public.HAXBY_SUBJECTS)
        subjects = st.multiselect("Haxby subjects", available, available[:1])
        first = public.HAXBY_SUBJECTS[available[0]]
        st.caption(
            look.plain(
                f"Haxby et al. 2001, CC BY-SA 3.0. Each subject is {first.size}, from "
                f"{first.source.rpartition('/')[0]}, into {tasks.haxby_folder(context.workspace())}"
                f". The brain mask comes from {public.HAXBY_MASK.source}."
            )
        )
        is_busy = jobs.is_running("mvpa_fetch_haxby")
        if st.button("Download and open", disabled=not subjects or is_busy):
            jobs.start("mvpa_fetch_haxby", "Downloading Haxby", subjects=subjects)
