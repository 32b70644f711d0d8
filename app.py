"""The dashboard's entry point: ``streamlit run app.py``, or ``voxelsight app``."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from threading import Thread

import streamlit as st
from starlette.middleware import Middleware

from voxelsight.core.access import PasswordGate, check_binding
from voxelsight.studies.routes import rater_routes


def _preload() -> None:
    """Load what pages need while the browser is still fetching the front end."""
    gc.disable()  # all of this stays for good, so collecting it only takes time
    try:
        for page in ("navigation", "home", "studies"):
            import_module(f"voxelsight.pages.{page}")
        import_module("voxelsight.core.categories.wordnet").wordnet()
    finally:
        gc.freeze()
        gc.enable()


_preloading = Thread(target=_preload, daemon=True)


def main() -> None:
    if _preloading.is_alive():
        _preloading.join()
    import_module("voxelsight.pages.navigation").route()


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    check_binding(st.get_option("server.address"))
    _preloading.start()
    yield


# Given a function, Streamlit never serves the files in pages/ by themselves.
app = st.App(
    main,
    routes=rater_routes(),
    middleware=[Middleware(PasswordGate, open_prefix="/rate/")],
    lifespan=lifespan,
)
