"""The dashboard's entry point: ``streamlit run app.py``, or ``voxelsight app``."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from starlette.middleware import Middleware

from voxelsight.core.access import PasswordGate, check_binding
from voxelsight.studies.routes import rater_routes


def main() -> None:
    from voxelsight.pages.navigation import route

    route()


@asynccontextmanager
async def refuse_open_binding(_: object) -> AsyncIterator[None]:
    check_binding(st.get_option("server.address"))
    yield


# Given a function, Streamlit never serves the files in pages/ by themselves.
app = st.App(
    main,
    routes=rater_routes(),
    middleware=[Middleware(PasswordGate, open_prefix="/rate/")],
    lifespan=refuse_open_binding,
)
