"""What the dashboard shows while a rater uses this machine: nothing of the research."""

import streamlit as st

_PARAMETER = "rater"
_WORD = "researcher"


def raise_cover() -> None:
    st.session_state["study_cover"] = True


def is_up() -> bool:
    """The URL keeps the cover up over a reload, and the session over the Back button."""
    return bool(st.session_state.get("study_cover", _PARAMETER in st.query_params))


def render() -> None:
    raise_cover()
    if _PARAMETER not in st.query_params:  # the others name the study and a stimulus
        st.session_state["covered_parameters"] = st.query_params.to_dict()
        st.query_params.from_dict({_PARAMETER: "present"})
    _, middle, _ = st.columns([1, 2, 1])
    with middle:
        st.title("A study is in progress", anchor=False)
        st.markdown("It runs in another tab. If you have finished, please call the researcher.")
        with st.expander("For the researcher"), st.form("uncover", border=False):
            typed = st.text_input(f"Type “{_WORD}” to go back to the dashboard")
            if st.form_submit_button("Go back"):
                if typed.strip().casefold() == _WORD:
                    st.session_state["study_cover"] = False
                    st.query_params.from_dict(st.session_state.pop("covered_parameters", {}))
                    st.rerun()
                st.error(f"Type the word “{_WORD}”.")
