import hashlib
import os
import signal
import sqlite3
from contextlib import closing
from http.server import SimpleHTTPRequestHandler

import numpy as np
import pytest
from helpers import free_port, serving, wait_until

from voxelsight.core.categories.edits import EditLog
from voxelsight.core.downloads import DownloadError, RemoteFile, download
from voxelsight.core.errors import InputError
from voxelsight.core.files import file_digest, write_whole
from voxelsight.core.workspace import Workspace
from voxelsight.core.workspace.database import open_database
from voxelsight.core.workspace.jobs import Jobs

WORKER = """
import os, sys, time
from voxelsight.core.errors import InputError
from voxelsight.core.workspace import Workspace
from voxelsight.core.workspace.jobs import Jobs

def task(workspace, progress, fault=None, seconds=0):
    time.sleep(0.1)
    progress(0.5, str(os.getpid()))
    for _ in range(seconds * 20):
        time.sleep(0.05)
    if fault:
        raise {"input": InputError, "bug": KeyError}[fault]("no good")

Jobs(Workspace(sys.argv[1])).work(sys.argv[2], lambda name: task)
"""


def test_a_result_is_found_by_its_recipe_and_the_first_writer_wins(workspace):
    first = workspace.store.save("kind", {"a": 1, "b": 2}, {"n": 1}, {"x": np.arange(3)})
    assert workspace.store.save("kind", {"b": 2, "a": 1}, {"n": 2}).info == {"n": 1}
    assert workspace.store.find("kind", {"a": 1, "b": 3}) is None
    assert first.arrays()["x"].tolist() == [0, 1, 2]
    assert len(list(first.folder.parent.iterdir())) == 1


def test_a_full_disk_leaves_the_earlier_state_whole(workspace, monkeypatch):
    write_whole(workspace.root / "file", b"before")

    def no_space(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(OSError, match="No space"):
        write_whole(workspace.root / "file", b"after")
    with pytest.raises(OSError, match="No space"):
        workspace.store.save("kind", {}, {})
    assert (workspace.root / "file").read_bytes() == b"before"
    assert {path.name for path in workspace.root.rglob("*") if path.is_file()} == {
        "file",
        "workspace.json",
    }


def test_a_digest_follows_a_rewrite_of_the_same_size_and_date(tmp_path):
    path = tmp_path / "file"
    for content in (b"one", b"two"):
        write_whole(path, content)
        os.utime(path, (0, 0))
        assert file_digest(path) == hashlib.sha256(content).hexdigest()


def test_what_a_newer_release_wrote_is_refused_untouched(workspace):
    EditLog(workspace, "biggan")
    with closing(sqlite3.connect(workspace.root / "mappings.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    open_database.cache_clear()
    with pytest.raises(InputError, match="newer Voxelsight"):
        EditLog(workspace, "biggan")
    (workspace.root / "workspace.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="newer Voxelsight"):
        Workspace(workspace.root)


@pytest.fixture
def jobs(workspace, tmp_path, monkeypatch):
    (tmp_path / "worker.py").write_text(WORKER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return Jobs(workspace)


def ended(jobs, job):
    wait_until(lambda: not jobs.get(job.id).is_active)
    return jobs.get(job.id)


@pytest.mark.parametrize(
    ("fault", "state", "error"),
    [(None, "done", ""), ("input", "failed", "no good"), ("bug", "failed", "Unexpected KeyError")],
)
def test_a_job_records_how_it_ended(jobs, fault, state, error):
    job = ended(jobs, jobs.start("worker", "task", "Title", {"fault": fault}))
    assert job.state == state
    assert job.error.startswith(error)


@pytest.mark.parametrize("state", ["cancelled", "failed"])
def test_a_job_runs_once_and_ends_when_cancelled_or_killed(jobs, workspace, state):
    job = jobs.start("worker", "task", "Title", {"seconds": 30})
    wait_until(lambda: Jobs(workspace).get(job.id).share == 0.5)
    assert jobs.start("worker", "task", "Title", {"seconds": 30}).started == job.started
    if state == "cancelled":
        jobs.cancel(job.id)
    else:
        os.kill(int(jobs.get(job.id).step), signal.SIGKILL)
    assert ended(jobs, job).state == state
    jobs.dismiss(job.id)
    assert jobs.all() == []


@pytest.fixture
def hosted(tmp_path):
    (tmp_path / "host").mkdir()
    (tmp_path / "host" / "a.h5").write_bytes(bytes(1_000_000))
    return tmp_path / "host"


def test_a_download_states_size_and_source_first_and_works_offline_after(hosted, tmp_path):
    reports, checksum = [], f"md5:{hashlib.md5(bytes(1_000_000)).hexdigest()}"
    with serving(hosted) as address:
        file = RemoteFile("a.h5", f"{address}/a.h5", 1, checksum)
        path = download(file, tmp_path / "out", lambda *report: reports.append(report))
    assert reports[0] == (0, f"Downloading a.h5 (about 1 MB) from {address}/a.h5")
    assert reports[-1] == (1, "a.h5: 1 of 1 MB")
    assert download(file, tmp_path / "out") == path
    assert path.stat().st_size == 1_000_000


class BreaksOff(SimpleHTTPRequestHandler):
    def copyfile(self, source, destination):
        destination.write(source.read(500_000))


@pytest.mark.parametrize(
    ("name", "checksum", "handler", "message"),
    [
        ("a.h5", "md5:00", SimpleHTTPRequestHandler, "wrong md5"),
        ("b.h5", "", SimpleHTTPRequestHandler, "404"),
        ("", "", SimpleHTTPRequestHandler, "a web page"),
        ("a.h5", "", BreaksOff, "broke off"),
    ],
)
def test_a_failed_download_leaves_no_file(hosted, tmp_path, name, checksum, handler, message):
    with serving(hosted, handler) as address, pytest.raises(DownloadError, match=message):
        download(RemoteFile("a.h5", f"{address}/{name}", 1, checksum), tmp_path / "out")
    assert list((tmp_path / "out").iterdir()) == []


def test_a_host_that_is_down_gives_a_plain_error(tmp_path):
    with pytest.raises(DownloadError, match=r"could not be downloaded.*save it as"):
        download(RemoteFile("a.h5", f"http://127.0.0.1:{free_port()}/a.h5"), tmp_path)
