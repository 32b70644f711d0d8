"""The frame around every page: navigation, selection and running jobs."""

from functools import partial
from importlib import import_module
from pathlib import Path

import streamlit as st

from voxelsight.pages import context, jobs, look, study_cover

_ASSETS = Path(__file__).with_name("assets")
_PAGES = {
    "home": ("Home", "home"),
    "data": ("Data", "folder_open"),
    "subjects": ("Subjects and ROIs", "neurology"),
    "decoding": ("Decoding", "insights"),
    "reconstruct": ("Reconstruct", "blur_on"),
    "enhance": ("Decode and enhance", "auto_fix_high"),
    "mapping": ("Mapping", "account_tree"),
    "results": ("Results", "bar_chart"),
    "studies": ("Studies", "groups"),
    "classification": ("Classification", "category"),
    "meg": ("MEG and EEG", "ssid_chart"),
}
_WITH_OWN_DATA = ("classification", "meg")
_STYLE = "<style>[data-testid=stMainBlockContainer] {padding-inline: 3rem}</style>"


def route() -> None:
    st.set_page_config(page_icon=str(_ASSETS / "icon.svg"), layout="wide")
    pages = {
        name: st.Page(
            partial(_render, name),
            title=title,
            icon=f":material/{icon}:",
            url_path=name,
            default=name == "home",
        )
        for name, (title, icon) in _PAGES.items()
    }
    st.session_state["pages"] = pages
    is_covered = study_cover.is_up()
    page = st.navigation(list(pages.values()), position="hidden" if is_covered else "sidebar")
    if is_covered:
        study_cover.render()
        return
    st.logo(str(_ASSETS / "logo.svg"), size="large", icon_image=str(_ASSETS / "icon.svg"))
    st.html(_STYLE)
    page.run()


def _render(name: str) -> None:
    with look.errors_shown():
        with st.container():
            jobs.show_panel()
            if name not in _WITH_OWN_DATA:
                with look.errors_shown():
                    context.select()
                if st.session_state["simulated"] and name != "studies":  # a study labels itself
                    look.simulated_badge()
        import_module(f"voxelsight.pages.{name}").render()
