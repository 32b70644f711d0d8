import json
import socket

import pytest
from rater_rig import simulate_rater
from typer.testing import CliRunner

from voxelsight.cli.study import app
from voxelsight.core.errors import EXPECTED_ERRORS, InputError, explain
from voxelsight.studies import find_study, list_studies
from voxelsight.studies.database import URL_VARIABLE
from voxelsight.studies.server import listen


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def facts(*arguments):
    return json.loads(run(*arguments, "--json"))


@pytest.fixture
def folders(comparison, tmp_path):
    for version in comparison.versions:
        version.export(tmp_path / version.name)
    stimuli = next(iter(comparison.stimuli.values()))[0].parent
    return [stimuli, tmp_path / "Reconstruction", f"Better={tmp_path / 'Enhanced'}"]


def test_both_experiments_on_real_reconstructions(shared_data, workspace):
    data = shared_data / "god-beliy"
    versions = [data / "reconstructions", f"Ceiling={data / 'stimuli'}"]
    options = ["--categories", data / "categories.csv", "--title", "Real", "--preset", "paper"]
    assert not facts("create", data / "stimuli", *versions, *options)["simulated"]
    simulate_rater(find_study(workspace, "Real"))
    measures = facts("analyze", "Real")["measures"]
    assert len(measures["naming"]["pictures"]) == 100
    assert {picture["mean"] for picture in measures["naming"]["pictures"]} == {1}
    assert measures["similarity"]["differences"][0]["estimate"]["mean"] == 7


def test_a_study_from_creation_to_backup(folders, workspace, tmp_path):
    made = facts(
        "create", *folders, "--title", "Mine", "--task", "similarity", "--completion-code", "C0DE"
    )
    assert made["simulated"]
    assert made["links"]["prolific"].startswith(made["links"]["shared"] + "?PROLIFIC_PID={{%")
    links = facts("links", "mine", "--personal", "P01", "--address", "https://lab.example.org/")
    assert links["links"]["personal"]["P01"].startswith("https://lab.example.org/rate/")
    assert "no answers yet" in run("analyze", 1)

    simulate_rater(find_study(workspace, "Mine"))
    text = run("analyze", "Mine")
    assert text.startswith("SIMULATED")
    assert "Better minus Reconstruction" in text
    run("close", "Mine")
    assert "closed" in run("list")

    assert "codebook.csv" in facts("export", "Mine", "--out", tmp_path / "out")["files"]
    run("create", *folders, "--title", "Again", "--design", tmp_path / "out" / "design.json")
    again, mine = (find_study(workspace, title).design for title in ("Again", "Mine"))
    assert again == mine.model_copy(update={"title": "Again"})

    counts = {"n_studies": 2, "n_raters": 1, "n_answers": 10}
    assert facts("backup", tmp_path / "copy.sqlite") == counts
    assert facts("restore", tmp_path / "copy.sqlite", "--workspace", tmp_path / "new") == counts


def test_bad_input_names_its_cause(folders, make_study, tmp_path):
    make_study(title="Mine")
    (tmp_path / "list.json").write_text("[" * 5_000)
    create = ["create", *folders, "--title", "New"]
    cases = {
        "true category": create,
        "tasks.0": [*create, "--task", "sorting"],
        "no preset": [*create, "--preset", "best"],
        "list.json": [*create, "--design", tmp_path / "list.json"],
        "not a server address": [*create, "--address", "lab:8600"],
        "not a folder": ["create", tmp_path / "absent", folders[1], "--title", "New"],
        "Choose from: Mine": ["analyze", "Yours"],
        "not empty": ["export", "Mine", "--out", tmp_path],
        "not a backup": ["restore", tmp_path / "list.json"],
    }
    for cause, arguments in cases.items():
        with pytest.raises(EXPECTED_ERRORS) as raised:
            run(*arguments)
        assert cause in explain(raised.value)


@pytest.mark.parametrize("url", ["nonsense", "sqlite://", "mysql://user:hunter2@127.0.0.1/db"])
def test_an_unusable_database_url_is_refused_without_its_password(workspace, monkeypatch, url):
    monkeypatch.setenv(URL_VARIABLE, url)
    with pytest.raises(InputError, match=URL_VARIABLE) as raised:
        list_studies(workspace)
    assert "hunter2" not in str(raised.value)


def test_a_port_in_use_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--port"):
        listen(*taken.getsockname())
