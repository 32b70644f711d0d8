"""Installs outside the checkout. Dependencies come from this environment, to keep it quick."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import httpx
import pytest
from helpers import free_port, wait_until
from playwright.sync_api import expect

CHECKOUT = Path(__file__).parents[1]
NOT_INSTALLED = ("tests/", "benchmarks/", "docs/", "scripts/", ".ci/")


def run(*line, **options):
    done = subprocess.run(line, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree as it stands."""
    root = tmp_path_factory.mktemp("repository")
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


def test_a_git_url_installs_every_file(repository, tmp_path):
    program, files = install(f"git+{repository.as_uri()}", tmp_path / "environment")
    assert shipped(repository) <= files
    assert json.loads(run(program, "map", "swan", "--json", cwd=tmp_path))["swan"]["index"] == 100


def test_a_wheel_runs_the_demo_outside_the_checkout(repository, tmp_path, browser):
    run(sys.executable, "-m", "build", repository, "--outdir", tmp_path)
    program, files = install(next(tmp_path.glob("*.whl")), tmp_path / "environment")
    assert shipped(repository) <= files
    (tmp_path / "core.py").write_text("raise SystemExit('a user file shadowed the package')")
    assert json.loads(run(program, "demo", "--json", cwd=tmp_path))["simulated"]
    port = free_port()
    with subprocess.Popen(
        [program, "app", "--no-browser", f"--port={port}"], cwd=tmp_path
    ) as server:
        try:
            wait_until(lambda: answers(port))
            with browser.new_context() as context:
                page = context.new_page()
                page.goto(f"http://127.0.0.1:{port}/enhance")
                expect(page.get_by_test_id("stMain").locator("img")).to_have_count(
                    4, timeout=30_000
                )
                assert "Deploy" not in page.inner_text(
                    "body"
                )  # so the shipped configuration applies
        finally:
            server.kill()


def answers(port):
    try:
        return httpx.get(f"http://127.0.0.1:{port}/_stcore/health", trust_env=False).is_success
    except httpx.TransportError:
        return False
