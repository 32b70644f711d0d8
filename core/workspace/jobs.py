"""Long work in a process of its own, so that it outlives the page that started it.

A job is a JSON file that its worker keeps up to date. The worker holds a file lock for as
long as it lives, which tells a running job from one whose process died.
"""

import _thread
import os
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel

from voxelsight.core.errors import EXPECTED_ERRORS, explain
from voxelsight.core.files import json_digest, write_whole
from voxelsight.core.threads import COOPERATIVE_THREADS
from voxelsight.core.workspace.folder import Workspace

_START_SECONDS = 60
_REPORT_SECONDS = 0.25
_CANCEL_GRACE_SECONDS = 3


class Job(BaseModel):
    id: str
    title: str
    task: str
    arguments: dict[str, Any]
    started: float
    state: Literal["starting", "running", "done", "failed", "cancelled"] = "starting"
    share: float = 0
    step: str = "Starting"
    error: str = ""

    @property
    def is_active(self) -> bool:
        return self.state in ("starting", "running")


class Jobs:
    """The jobs of one workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._folder = workspace.root / "jobs"
        self._folder.mkdir(exist_ok=True)

    def start(self, worker: str, task: str, title: str, arguments: Mapping[str, Any]) -> Job:
        """Run the module ``worker``, which calls `work`, unless the same job is under way."""
        job_id = json_digest([task, arguments])[:16]
        with FileLock(self._folder / "starting.lock"):
            if (existing := self.get(job_id)) and existing.is_active:
                return existing
            job = Job(
                id=job_id, title=title, task=task, arguments=dict(arguments), started=time.time()
            )
            self._file(job_id, "cancel").unlink(missing_ok=True)
            self._save(job)
        with self._file(job_id, "log").open("wb") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", worker, str(self._workspace.root), job_id],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                env={**COOPERATIVE_THREADS, **os.environ},
            )
        threading.Thread(target=process.wait, daemon=True).start()
        return job

    def all(self) -> list[Job]:
        jobs = filter(None, (self.get(file.stem) for file in self._folder.glob("*.json")))
        return sorted(jobs, key=lambda job: job.started)

    def get(self, job_id: str) -> Job | None:
        job = self._read(job_id)
        if job is None or not job.is_active:
            return job
        if job.state == "starting" and time.time() - job.started < _START_SECONDS:
            return job
        try:
            with FileLock(self._file(job_id, "lock"), blocking=False):
                job = self._read(job_id)  # it may have finished meanwhile
        except Timeout:
            return job
        if job and job.is_active:
            job.state = "cancelled" if self._file(job_id, "cancel").exists() else "failed"
            job.error = "Its process was stopped. Start it again; finished parts are kept."
        return job

    def cancel(self, job_id: str) -> None:
        self._file(job_id, "cancel").touch()

    def dismiss(self, job_id: str) -> None:
        """Forget a job that has ended."""
        for suffix in ("json", "log", "cancel"):
            self._file(job_id, suffix).unlink(missing_ok=True)

    def work(self, job_id: str, find_task: Callable[[str], Callable[..., object]]) -> None:
        """In the worker: run ``task(workspace, progress=..., **arguments)`` and record the end."""
        job = Job.model_validate_json(self._file(job_id, "json").read_bytes())
        reported = 0.0

        def progress(share: float, step: str) -> None:
            nonlocal reported
            is_new_step = step != job.step
            job.share, job.step = max(job.share, min(share, 1)), step
            if time.monotonic() - reported > _REPORT_SECONDS / (5 if is_new_step else 1):
                reported = time.monotonic()
                self._save(job)

        with FileLock(self._file(job_id, "lock")):
            try:
                job.state = "running"
                self._save(job)
                threading.Thread(target=self._await_cancel, args=[job_id], daemon=True).start()
                find_task(job.task)(self._workspace, progress=progress, **job.arguments)
                job.state = "done"
            except KeyboardInterrupt:
                job.state = "cancelled"
            except EXPECTED_ERRORS as error:
                job.state, job.error = "failed", explain(error)
            except Exception as error:  # noqa: BLE001 - shown to the user, with the log's place
                traceback.print_exc()
                job.state = "failed"
                job.error = f"Unexpected {error!r}. The details are in {self._file(job_id, 'log')}."
            self._save(job)

    def _await_cancel(self, job_id: str) -> None:
        while not self._file(job_id, "cancel").exists():
            time.sleep(0.1)
        _thread.interrupt_main()
        time.sleep(_CANCEL_GRACE_SECONDS)  # a long numerical call does not see the interrupt
        os._exit(1)

    def _read(self, job_id: str) -> Job | None:
        try:
            return Job.model_validate_json(self._file(job_id, "json").read_bytes())
        except FileNotFoundError:
            return None

    def _save(self, job: Job) -> None:
        write_whole(self._file(job.id, "json"), job.model_dump_json().encode())

    def _file(self, job_id: str, suffix: str) -> Path:
        return self._folder / f"{job_id}.{suffix}"
