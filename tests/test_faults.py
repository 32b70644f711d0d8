"""Killed processes, a full disk, and several writers in one workspace."""

import subprocess
import sys
import time

import pytest

from voxelsight.core.categories.edits import EditLog
from voxelsight.core.pipeline import Project, add_project

WRITER = """
import itertools, resource, signal, sys
import numpy as np
from voxelsight.core.categories.edits import EditLog
from voxelsight.core.errors import EXPECTED_ERRORS, explain
from voxelsight.core.pipeline import Project
from voxelsight.core.pipeline.project import Import
from voxelsight.core.workspace import Workspace

name, n_rounds, most_bytes = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
workspace = Workspace()
project, log = Project(workspace, "experiment"), EditLog(workspace, "biggan")
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

def add_import(key):
    with project.editing() as record:
        record.imports[key] = Import(name=key * 200)

for number in range(n_rounds):
    key = f"{name}-{number}"
    for kind, write in {
        "result": lambda: workspace.store.save(
            "trial", {"key": key}, {}, {"x": np.full(500 * number, number)}
        ),
        "record": lambda: add_import(key),
        "edit": lambda: log.record({key: "n01443537"}, "test"),
    }.items():
        try:
            write()
            print(kind, key, flush=True)
        except EXPECTED_ERRORS as error:
            print("refused", kind, flush=True)
"""


@pytest.fixture(autouse=True)
def project(workspace, plain):
    return add_project(workspace, plain)


def writer(name, n_rounds, most_bytes=2**40):
    line = [sys.executable, "-c", WRITER, name, str(n_rounds), str(most_bytes)]
    return subprocess.Popen(line, stdout=subprocess.PIPE, text=True)


def assert_whole(workspace, output):
    """All that the writers acknowledged is there, and all that is there can be read."""
    results = {r.recipe["key"]: r.arrays()["x"] for r in workspace.store.all("trial")}
    for key, values in results.items():
        number = int(key.partition("-")[2])
        assert values.tolist() == [number] * 500 * number
    stored = {
        "result": results,
        "record": Project(workspace, "experiment").record.imports,
        "edit": EditLog(workspace, "biggan").current(),
    }
    acknowledged = [line.split() for line in output.splitlines() if not line.startswith("refused")]
    assert {kind for kind, _ in acknowledged} == stored.keys()
    assert [key for kind, key in acknowledged if key not in stored[kind]] == []


def test_writers_side_by_side_lose_nothing(workspace):
    writers = [writer(name, 15) for name in "abc"]
    output = "".join(process.communicate()[0] for process in writers)
    assert len(output.splitlines()) == 3 * 15 * 3 and "refused" not in output
    assert_whole(workspace, output)


def test_sigkill_during_writes_leaves_what_was_acknowledged(workspace, rng):
    output = ""
    for process in [writer(name, 10_000) for name in "abcd"]:
        output += "".join(process.stdout.readline() for _ in range(6))
        time.sleep(rng.uniform(0, 0.05))
        process.kill()
        output += process.stdout.read()
        process.communicate()
    assert_whole(workspace, output)


def test_with_no_room_each_kind_of_write_is_refused_and_the_rest_stays(workspace):
    EditLog(workspace, "biggan")
    process = writer("full", 150, most_bytes=100_000)
    output = process.communicate()[0]
    assert process.returncode == 0
    assert {"refused result", "refused record", "refused edit"} <= set(output.splitlines())
    assert_whole(workspace, output)
    assert list(workspace.root.rglob("*.partial")) == []
