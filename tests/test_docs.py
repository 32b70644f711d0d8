import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
from forking import command
from helpers import reported

CHECKOUT = Path(__file__).parents[1]
USAGE, EXTENDING = (
    (CHECKOUT / "docs" / n).read_text("utf-8") for n in ("usage.md", "extending.md")
)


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


def test_the_example_extensions_work_when_registered_and_when_installed(plain, monkeypatch):
    folder = plain.parent
    module, script = re.findall(r"```python\n(.*?)```", EXTENDING, re.DOTALL)
    (folder / "my_lab.py").write_text(module)
    line = [sys.executable, "-c", script]
    origin = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=True).stdout
    assert "pls" in origin and "Coloured discs" in origin

    (written,) = re.findall(r"```toml\n(.*?)```", EXTENDING, re.DOTALL)
    groups = tomllib.loads(written)["project"]["entry-points"]
    (installed := folder / "my_lab-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: my_lab\nVersion: 1\n")
    (installed / "entry_points.txt").write_text(
        "".join(f"[{g}]\n{name} = {target}\n" for g in groups for name, target in groups[g].items())
    )
    monkeypatch.syspath_prepend(folder)
    assert "pls" in reported("decode", plain, "--method", "pls")["subjects"][0]["recipe"]


def test_every_link_in_the_manual_leads_somewhere():
    for page in [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                assert anchor in [h.lower().replace(" ", "-") for h in headings], (
                    page.name,
                    anchor,
                )


def test_the_tests_named_for_user_reports_exist():
    sources = "".join(file.read_text("utf-8") for file in CHECKOUT.glob("tests/test_*.py"))
    named = re.findall(r"`(test_\w+)`", (CHECKOUT / "tests" / "README.md").read_text("utf-8"))
    assert named and [name for name in named if f"def {name}(" not in sources] == []
