import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import write_plain
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright
from researcher import dashboard
from stand_ins import write_biggan

from voxelsight.core.workspace import Workspace

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")
expect.set_options(timeout=30_000)


def pytest_collection_modifyitems(items):
    """The dashboard's tests are the longest, so parallel workers must not meet them last."""
    items.sort(key=lambda item: item.path.name != "test_dashboard.py")


def skip_unless_ci(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared_data():
    beside_checkout = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("VOXELSIGHT_TEST_DATA", beside_checkout))
    if not folder.is_dir():
        skip_unless_ci(f"No real test data at {folder}; set VOXELSIGHT_TEST_DATA.")
    return folder


@pytest.fixture(scope="session")
def browser():
    program = os.environ.get("VOXELSIGHT_TEST_BROWSER") or shutil.which("chromium")
    if not program:
        skip_unless_ci("No chromium on PATH; install it or set VOXELSIGHT_TEST_BROWSER.")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield chromium
        chromium.close()


@pytest.fixture(autouse=True)
def private_workspace(tmp_path, monkeypatch):
    """No test may touch the user's own workspace or database."""
    monkeypatch.setenv("VOXELSIGHT_WORKSPACE", str(tmp_path / "workspace"))
    monkeypatch.delenv("VOXELSIGHT_DATABASE_URL", raising=False)


@pytest.fixture
def workspace():
    return Workspace()


@pytest.fixture
def user(browser, workspace):
    with dashboard(browser, workspace) as researcher:
        yield researcher


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def plain(tmp_path):
    return write_plain(tmp_path / "experiment")


@pytest.fixture(scope="session")
def small_biggan(tmp_path_factory):
    """The 128 px architecture at a sixteenth of its width: the checkpoint, and its model."""
    path = tmp_path_factory.mktemp("biggan") / "biggan-deep-128-pytorch_model.bin"
    return path, write_biggan(path, 128, width=8)
