import os
import sys
import uuid
from pathlib import Path

import pytest
from sqlalchemy import create_engine, make_url, text

from voxelsight.studies import Design, launch
from voxelsight.studies.database import URL_VARIABLE, open_studies

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))

from rater_rig import simulated_comparison


@pytest.fixture(params=["sqlite", "postgresql"])
def either_database(request, workspace, monkeypatch):
    """Run a test on SQLite, and again in a schema of its own in $VOXELSIGHT_TEST_POSTGRES."""
    if request.param == "sqlite":
        yield
        return
    written = os.environ.get("VOXELSIGHT_TEST_POSTGRES")
    if not written:
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report("No PostgreSQL: export VOXELSIGHT_TEST_POSTGRES=$(.ci/postgres)")
    server, name = create_engine(written), f"test_{uuid.uuid4().hex}"
    with server.begin() as connection:
        connection.execute(text(f"CREATE SCHEMA {name}"))
    url = make_url(written).update_query_dict({"options": f"-csearch_path={name}"})
    monkeypatch.setenv(URL_VARIABLE, url.render_as_string(hide_password=False))
    database = open_studies(workspace)
    yield
    database.dispose()
    with server.begin() as connection:
        connection.execute(text(f"DROP SCHEMA {name} CASCADE"))
    server.dispose()


@pytest.fixture
def comparison(tmp_path):
    """Goldfish, owl, duck, leopard, canoe and hammock, in two versions."""
    return simulated_comparison(tmp_path / "pictures", 6, side=32)


@pytest.fixture
def make_study(workspace, comparison):
    """Launch a small study, by default with no practice or catch trials."""

    def make(*tasks, title="Secret hypothesis", **settings):
        plain = {"n_practice": 0, "n_catch": 0, "picture_side": 32, "tasks": tasks or ("naming",)}
        return launch(workspace, Design(title=title, **(plain | settings)), comparison)

    return make
