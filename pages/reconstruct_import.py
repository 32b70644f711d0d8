"""Importing outside reconstructions, with the pairing shown first."""

import pandas as pd
import streamlit as st

from voxelsight.core.pipeline import Analysis
from voxelsight.core.reconstruction import result_folders
from voxelsight.pages import look

_N_PREVIEWED = 7


def render(current: Analysis) -> None:
    with look.errors_shown():
        _add(current)
    project = current.project
    if project.record.imports:
        st.subheader("Imported so far", anchor=False)
    for setting, known in project.record.imports.items():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button("Remove", setting, on_click=project.remove_reconstructions, args=[setting])
            st.markdown(look.plain(known.name + f" ({known.subject})" * bool(known.subject)))


def _add(current: Analysis) -> None:
    folder = look.path_input("Folder of pictures")
    st.caption(
        "Files may be named after their stimuli, or as the code of Shen, Beliy or Gaziv et al. "
        "names them. Snapshots are skipped, and a stimulus beside its reconstruction is cut off."
    )
    if folder is None:
        return
    found = {place: str(place.relative_to(folder)) for place in result_folders(folder)}
    if len(found) > 1:
        folder = look.choice(st.container(), "It holds several sets. Which one?", found, None)
    project = current.project
    pairing = project.pair(folder, current.subject)
    files, stimuli = pairing.pictures.files, project.dataset.stimuli
    shown = [name for name in files if name in stimuli][:_N_PREVIEWED]
    rows: look.PictureRows = {
        "Stimulus": [stimuli[name] for name in shown],
        "Imported": [(files[name],) for name in shown],
    }
    look.picture_rows(rows if shown else {}, _N_PREVIEWED)
    pairs = [
        *((name, file.name) for name, file in pairing.sources.items()),
        *(("(none)", file) for file in pairing.unmatched_files),
        *((name, "(none)") for name in pairing.missing_stimuli),
    ]
    st.dataframe(pd.DataFrame(pairs, columns=["Stimulus", "File"]), hide_index=True, height=215)
    look.show_notes(pairing.notes())
    whose = f" as {current.subject}'s" if current.subject else ""
    if st.button(look.plain(f"Import and use these {len(files)} pictures{whose}"), type="primary"):
        setting = project.add_reconstructions(pairing.pictures, current.subject)
        project.use(current.settings.with_reconstruction(setting))
        st.success("Imported. They are now the reconstructions that get enhanced.")
        look.link_to("enhance", "Enhance them")
