"""Runs a command in a new process, forked from one that has made the slow imports."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["sklearn.linear_model", "timm", "voxelsight.core.pipeline"])


def _run(arguments, environment, folder, outputs):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    for descriptor, output in enumerate(outputs, 1):
        os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["voxelsight", *arguments]
    from voxelsight.cli.main import main

    main()


def command(*arguments, cwd="."):
    line = list(map(str, arguments))
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, "stdout"), Path(folder, "stderr")]
        process = FORKS.Process(target=_run, args=[line, dict(os.environ), cwd, outputs])
        process.start()
        process.join()
        texts = [output.read_text("utf-8") for output in outputs]
    return subprocess.CompletedProcess(line, process.exitcode, *texts)
