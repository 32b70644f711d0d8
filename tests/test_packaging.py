"""The wheel is tried in test_dashboard.py, where it runs the whole demo."""

import json

from installing import install, make_repository, run, shipped


def test_a_git_url_installs_every_file(tmp_path):
    repository = make_repository(tmp_path / "repository")
    program, files = install(f"git+{repository.as_uri()}", tmp_path / "environment")
    assert shipped(repository) <= files
    assert json.loads(run(program, "map", "swan", "--json", cwd=tmp_path))["swan"]["index"] == 100
