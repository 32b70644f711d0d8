import re
import shlex
from pathlib import Path

import numpy as np
from helpers import command

USAGE = (Path(__file__).parents[1] / "docs" / "usage.md").read_text("utf-8")


def test_the_commands_in_the_manual_run(plain):
    (script,) = re.findall(r"```sh\n(.*?)```", USAGE, re.DOTALL)
    for line in script.replace("\\\n", "").splitlines():
        done = command(*shlex.split(line)[1:], cwd=plain.parent)
        assert done.returncode == 0, done.stderr
    assert "10 pictures: Ridge reconstruction" in done.stdout


def test_the_python_in_the_manual_runs(plain, workspace, monkeypatch):
    monkeypatch.chdir(plain.parent)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", USAGE, re.DOTALL):
        exec(example, names)
    assert len(list((workspace.root / "enhanced").glob("*.png"))) == 10
    np.testing.assert_allclose(names["predicted"], names["features"][:10], atol=1e-3)
