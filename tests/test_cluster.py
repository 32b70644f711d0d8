"""A real Dask scheduler and two worker processes on loopback."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from helpers import free_port, refused, reported, wait_until
from meg_files import eeg, save
from mvpa_data import grid, noisy_samples

from voxelsight.core import mvpa
from voxelsight.core.enhancement import EnhancementSettings
from voxelsight.core.errors import InputError, VoxelsightError
from voxelsight.core.meg import MegDataset
from voxelsight.core.parallel import run_parts
from voxelsight.core.pictures import read_picture
from voxelsight.core.pipeline import Analysis, Settings, Sweep, add_project
from voxelsight.core.workspace import Workspace

SWEEP = Sweep(
    subjects=("sub-1",),
    rois=("V1", "LOC", ""),
    layers=("stage1", "stage3"),
    methods=("ridge", "lr"),
)


class Cluster:
    def __init__(self, stack, folder):
        self.stack, self.folder, self.workers = stack, folder, []
        self.address = f"tcp://127.0.0.1:{free_port()}"
        self.scheduler = self.start("scheduler", "--port", self.address.rpartition(":")[2])
        self.client = stack.enter_context(Client(self.address, timeout=60, set_as_default=False))

    def start(self, *arguments):
        private = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        line = [sys.executable, "-m", "dask", *arguments, *private]
        process = subprocess.Popen(line, cwd=self.folder, stderr=subprocess.DEVNULL)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def fill(self):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < 2:
            self.workers.append(self.start("worker", self.address, "--no-nanny", "--nthreads", "1"))
        wait_until(lambda: len(self.client.nthreads()) == 2)

    @contextmanager
    def losing_a_worker(self):
        """Yields a progress function that kills a worker once some of the work is done."""
        self.fill()
        victim = self.workers[0]

        def progress(share, step):
            if "(1 of" in step and victim.poll() is None:
                victim.send_signal(signal.SIGKILL)
                victim.wait()

        yield progress
        assert victim.poll() == -signal.SIGKILL


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(stack, tmp_path_factory.mktemp("cluster"))


def test_parts_come_back_in_order_although_a_worker_dies_holding_some(cluster):
    def slowly(offset, part):
        time.sleep(0.1)
        return os.getpid(), offset + part[1]

    parts = [("not a task", number) for number in range(12)]
    with cluster.losing_a_worker() as progress:
        workers = {worker.pid for worker in cluster.workers}
        done = run_parts(partial(slowly, 100), parts, progress, scheduler=cluster.address)
    assert [value for _, value in done] == list(range(100, 112))
    assert {pid for pid, _ in done} <= workers


def test_a_workers_error_reaches_the_user_as_it_is(cluster):
    def refuse(part):
        raise InputError("no good")

    with pytest.raises(InputError, match=r"^no good$"):
        run_parts(refuse, [1], scheduler=cluster.address)


def test_a_sweep_and_an_enhancement_equal_the_local_ones(cluster, plain, tmp_path):
    exemplars = EnhancementSettings(generator="exemplar", exemplars=str(plain / "exemplars"))
    here, there = (
        add_project(Workspace(tmp_path / name), plain, Settings(enhancement=exemplars))
        for name in ("here", "there")
    )
    with cluster.losing_a_worker() as progress:
        table = there.decodings.run_sweep(SWEEP, progress, cluster.address)
    assert len(table) == 12
    pd.testing.assert_frame_equal(table, here.decodings.run_sweep(SWEEP))
    with cluster.losing_a_worker() as progress:
        theirs = Analysis(there, "sub-1").run(None, progress, cluster.address).pictures()
    ours = Analysis(here, "sub-1").run().pictures()
    assert len(theirs.files) == 10
    for name, file in ours.files.items():
        np.testing.assert_allclose(read_picture(theirs.files[name]), read_picture(file), atol=1)


def test_permutations_and_a_searchlight_equal_the_local_ones(cluster, rng):
    samples = noisy_samples(rng, 1500, geometry=grid((10, 10, 15)), block=2)
    permute = partial(mvpa.permutation_test, samples, "sgd", n_permutations=55)
    search = partial(mvpa.searchlight, samples, n_permutations=20)
    with cluster.losing_a_worker() as progress:
        test = permute(progress=progress, scheduler=cluster.address)
    np.testing.assert_array_equal(test.null, permute().null)
    here, there = search(), search(scheduler=cluster.address)
    np.testing.assert_array_equal(there.scores, here.scores)
    np.testing.assert_array_equal(there.maxima, here.maxima)


def test_meg_folds_equal_the_local_ones(cluster, tmp_path):
    cluster.fill()
    path = save(tmp_path / "epochs.npz", eeg())
    here, there = (MegDataset(path, Workspace(tmp_path / name)) for name in ("here", "there"))
    assert there.decode(scheduler=cluster.address).auc == pytest.approx(here.decode().auc)


def test_the_command_takes_the_address(cluster, plain):
    cluster.fill()
    options = ["--layer", "stage2", "--scheduler", cluster.address]
    assert len(reported("sweep", plain, *options)["cells"]) == 2
    assert "No Dask scheduler" in refused(
        "sweep", plain, "--layer", "stage3", "--scheduler", "x://y"
    )


def test_a_wrong_address_is_refused_and_nothing_runs_here_instead():
    for address in ("x://127.0.0.1", f"tcp://127.0.0.1:{free_port()}"):
        with pytest.raises(InputError, match="No Dask scheduler"):
            run_parts(print, [1], scheduler=address)


def test_losing_the_scheduler_gives_a_message(tmp_path):
    with ExitStack() as stack:
        doomed = Cluster(stack, tmp_path)
        doomed.client.close()

        def progress(share, step):
            if step.startswith("Waiting"):
                threading.Timer(0.5, doomed.scheduler.kill).start()

        with pytest.raises(VoxelsightError, match="was lost"):
            run_parts(print, [1], progress, scheduler=doomed.address)
