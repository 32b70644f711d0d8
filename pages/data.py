"""Opening, downloading and describing data sets."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from voxelsight.core.data import public
from voxelsight.core.data.summary import describe
from voxelsight.core.downloads import RemoteFile
from voxelsight.core.pipeline import Project, add_project, public_data
from voxelsight.pages import context, jobs, look

_LAYOUTS = """
**Your own experiment**

```
stimuli/<name>.png         or a folder of pictures shown as one block
<subject>/responses.npy    trials x voxels (or responses.csv)
<subject>/trials.csv       stimulus, category, split, optional run
<subject>/voxels.csv       optional: roi, x, y, z
```

**Kamitani lab files:** a folder with `Subject1.h5` or `.mat` and so on, and `ImageFeatures.h5`.

**Reconstructions alone:** `stimuli/`, `reconstructions/` and `categories.csv`.
"""


def render() -> None:
    look.heading("Data", "Open a folder, download the public recordings, or use the demo.")
    folder, demo, fetch, paper = st.tabs(
        ["Open a folder", "Demo", "Download", "Reproduce the paper"]
    )
    with folder, look.errors_shown():
        _open_folder()
    with demo:
        offer_demo()
    with fetch:
        _download()
    with paper:
        _reproduce()
    project, current = context.project(), context.analysis()
    if project and current:
        _describe(project)
        if own := project.dataset.reconstructions:
            with look.errors_shown():
                notes = context.remember(project.pair, own).notes()
                look.show_notes(f"In {own.name}/, {note}" for note in notes)
        look.link_to("reconstruct", "Reconstruct its pictures, or import reconstructions")
    elif project:
        _relocate(project)


def offer_demo() -> None:
    st.markdown(
        "A simulated experiment: three subjects look at drawings of 152 objects. Only the "
        "responses are simulated; everything after them is the real pipeline. It takes about a "
        "minute, and downloads ResNet-18 (47 MB) from huggingface.co once."
    )
    if st.button("Make the demo", type="primary", disabled=jobs.is_running("demo")):
        jobs.start("demo", "Making the demo")


def _open_folder() -> None:
    with st.form("open", border=False):
        path = look.path_input("Folder or file on this machine")
        submitted = st.form_submit_button("Open", type="primary")
    with st.expander("What can be opened"):
        st.markdown(_LAYOUTS)
    if submitted and path:
        with st.spinner("Reading the recordings"):
            context.choose("data", add_project(context.workspace(), path).id)
        st.rerun()


def _file_table(files: Sequence[RemoteFile]) -> None:
    rows = [
        {
            "File": file.name,
            "Size": file.size,
            "Checksum": file.checksum.partition(":")[0] or "none published",
            "From": file.source,
        }
        for file in files
    ]
    st.dataframe(pd.DataFrame(rows), hide_index=True)


def _download() -> None:
    left, right = st.columns(2)
    release = left.selectbox("Kamitani lab release", list(public.RELEASES))
    available = list(public.RELEASES[release])
    subjects = right.multiselect("Subjects", available, available[:1])
    _file_table(public.files_for(release, subjects))
    st.caption("Categories can be decoded from these alone, with no stimulus images.")
    if st.button("Download and open", disabled=not subjects or jobs.is_running("fetch_release")):
        jobs.start("fetch_release", f"Downloading {release}", release=release, subjects=subjects)


def _reproduce() -> None:
    st.markdown(
        "Decodes Subject3's categories with the paper's linear and sparse regression, enhances "
        "the 50 published reconstructions of Beliy et al. with BigGAN and style transfer, and "
        "repeats that with Voxelsight's defaults. The Results page then shows the paper's figures."
    )
    _file_table(public_data.PAPER_FILES)
    st.caption(
        "VGG-16 (553 MB) comes from huggingface.co too. The collage is for academic, "
        "non-commercial use. That it shows Subject3 is inferred from its code's default."
    )
    if st.button("Download and run", disabled=jobs.is_running("reproduce_paper")):
        jobs.start("reproduce_paper", "Reproducing the paper")


def _describe(project: Project) -> None:
    facts = context.remember(describe, project.dataset)
    st.subheader(look.plain(facts["name"]), anchor=False)
    st.caption(look.plain(f"{facts['layout']} · {project.dataset.root}"))
    counts = {
        "Subjects": len(facts["subjects"]),
        "Stimuli with pictures": facts["n_pictures"],
        "Ready-made feature layers": len(facts["feature_layers"]),
        "Imported reconstructions": len(project.record.imports),
    }
    for column, (label, count) in zip(st.columns(len(counts)), counts.items(), strict=True):
        column.metric(label, f"{count:,}", border=True)
    rows = [
        {
            "Subject": subject["name"],
            "Trials": subject["n_trials"],
            "Test images": subject["n_test_stimuli"],
            "Voxels": subject["n_voxels"],
            "ROIs": ", ".join(subject["rois"]),
        }
        for subject in facts["subjects"]
    ]
    if rows:
        st.dataframe(pd.DataFrame(rows), hide_index=True)
    look.show_notes(filter(None, [*facts["notes"], project.dataset.credit]))
    missing = {
        "picture": facts["stimuli_without_picture"],
        "features": facts["stimuli_without_features"],
    }
    if lacking := [
        {"Stimulus": n, "Lacks": what} for what, names in missing.items() for n in names
    ]:
        with st.expander("All missing stimuli"):
            st.dataframe(pd.DataFrame(lacking), hide_index=True)


def _relocate(project: Project) -> None:
    st.subheader(look.plain(f"{project.record.name} cannot be read"), anchor=False)
    path = look.path_input("If it has moved, give its new place. Its results will follow.")
    if path and st.button("Use this place"):
        project.move_to(path)
        st.rerun()
