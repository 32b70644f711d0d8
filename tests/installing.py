"""Installs outside the checkout. Dependencies come from this environment, to keep it quick."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
NOT_INSTALLED = ("tests/", "benchmarks/", "docs/", "scripts/", ".ci/")


def run(*line, **options):
    done = subprocess.run(line, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def make_repository(root):
    """A git repository of the working tree as it stands."""
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=CHECKOUT).splitlines():
        if (CHECKOUT / name).is_file():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, root / name)
    run("git", "init", cwd=root)
    run("git", "add", ".", cwd=root)
    run(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "commit",
        "-m",
        "Test",
        cwd=root,
    )
    return root


def install(requirement, folder):
    """Returns the installed command, and the files of the installed package."""
    venv.create(folder, with_pip=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    run(folder / "bin" / "pip", "install", "--no-deps", requirement)
    # A path listed here does not have its own .pth files run, so the checkout stays unseen.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    package = packages / "voxelsight"
    return folder / "bin" / "voxelsight", {
        str(file.relative_to(package)) for file in package.rglob("*")
    }


def shipped(repository):
    names = run("git", "ls-files", cwd=repository).splitlines()
    return {n for n in names if ("/" in n or n.endswith(".py")) and not n.startswith(NOT_INSTALLED)}


def install_wheel(folder):
    """Build and install a wheel, and return its command."""
    repository = make_repository(folder / "repository")
    run(sys.executable, "-m", "build", repository, "--outdir", folder)
    program, files = install(next(folder.glob("*.whl")), folder / "environment")
    assert shipped(repository) <= files
    return program
