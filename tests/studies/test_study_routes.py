import json
import subprocess
import sys

import pytest
from rater_rig import answer, attentive
from sqlalchemy.exc import OperationalError
from starlette.applications import Starlette
from starlette.testclient import TestClient

from voxelsight.studies import answers, service
from voxelsight.studies.design import TASKS
from voxelsight.studies.enrolment import read_sheet
from voxelsight.studies.links import add_personal_links, new_token, personal_links, standing_link
from voxelsight.studies.messages import Refusal
from voxelsight.studies.records import read_progress, read_records
from voxelsight.studies.routes import MAX_BODY_BYTES, rater_routes
from voxelsight.studies.throttle import Rate, Throttle

PAGES = "http://127.0.0.1/rate/"
PROLIFIC = {"prolific_pid": "5f3a", "prolific_study": "60b1", "prolific_session": "77c2"}


@pytest.fixture
def client(either_database):
    with TestClient(Starlette(routes=rater_routes()), f"{PAGES}api/") as client:
        yield client


def arrival(study, **more):
    link = standing_link(study.database, study.id, "shared").token
    return {"link": link, "seat": new_token()} | more


class Rater:
    def __init__(self, client, study, **more):
        self.client, self.arrival = client, arrival(study, **more)
        self.session = client.post("join", json=self.arrival | {"consent": True}).json()
        self.headers = {"Authorization": f"Bearer {self.session['token']}"}
        self.trials = read_sheet(study.database, self.session["token"]).trials
        self.ids = list(self.trials)

    def send(self, *pairs):
        body = json.dumps({"answers": [answer(*pair) for pair in pairs]})
        return self.client.post("answers", content=body, headers=self.headers)

    def answer_well(self, ids):
        return self.send(*((trial, attentive(self.trials[trial])) for trial in ids)).json()

    def picture(self, trial, position=0):
        return self.client.get(f"pictures/{trial}/{position}", headers=self.headers)


def test_importing_the_routes_loads_nothing_heavy():
    script = "import sys, voxelsight.studies.routes; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"nltk", "scipy", "sklearn", "pandas", "torch", "streamlit"} & set(loaded)
    assert all(route.path.startswith("/rate/") for route in rater_routes())


def test_nothing_sent_to_a_rater_gives_a_condition_or_an_answer_away(client, make_study):
    study = make_study(*TASKS, n_catch=2, n_practice=1, completion_code="SECRETCODE")
    rater = Rater(client, study)
    picture = rater.picture(rater.ids[1])
    told = client.post("arrive", json=rater.arrival).text + str(picture.headers)
    told += client.get(f"{PAGES}{rater.arrival['link']}").text
    hidden = [
        "Secret",
        "SECRETCODE",
        "Enhanced",
        "Reconstruction",
        "stimulus-",
        "goldfish",
        "catch",
    ]
    hidden += study.material.versions["Enhanced"].pictures.values()
    assert picture.headers["content-type"] == "image/png"
    assert "<!doctype html>" in told
    assert [word for word in hidden if word in told] == []
    shapes = {
        (t["task"], t["n_pictures"], *t["names"])
        for t in rater.session["trials"]
        if not t["practice"]
    }
    assert len(shapes) == len(TASKS)


def test_stimuli_are_held_back_until_naming_is_stored(client, make_study):
    rater = Rater(client, make_study("naming", "similarity"))
    rater.answer_well(rater.ids[:5])
    assert rater.picture(rater.ids[6]).status_code == 409
    rater.answer_well(rater.ids[5:6])
    assert rater.picture(rater.ids[6]).status_code == 200


def test_the_code_comes_with_the_last_answer_only(client, make_study):
    rater = Rater(client, make_study(completion_code="C0DE"), **PROLIFIC)
    assert rater.answer_well(rater.ids[:-1])["completion"] is None
    completion = {"code": "C0DE", "url": "https://app.prolific.com/submissions/complete?cc=C0DE"}
    assert rater.answer_well(rater.ids[-1:])["completion"] == completion
    assert client.post("arrive", json=rater.arrival).json()["session"]["completion"] == completion


def test_nobody_is_recorded_before_consent_and_joining_twice_enrols_once(client, make_study):
    study = make_study()
    visitor = arrival(study)
    assert client.post("arrive", json=visitor).json()["session"] is None
    assert client.post("join", json=visitor | {"consent": False}).status_code == 422
    assert read_progress(study)[0].n_raters == 0
    first, again = (client.post("join", json=visitor | {"consent": True, "age": 30}) for _ in "12")
    assert first.json() == again.json()
    assert read_progress(study)[1]["age"].tolist() == [None]  # this design does not ask


def test_a_prolific_rater_resumes_on_another_device_but_takes_part_once(client, make_study):
    study = make_study()
    rater = Rater(client, study, **PROLIFIC)
    rater.answer_well(rater.ids[:2])
    assert (
        client.post("arrive", json=arrival(study, **PROLIFIC)).json()["session"]["n_answers"] == 2
    )
    impostor = arrival(study, **PROLIFIC | {"prolific_session": "other"})
    assert client.post("arrive", json=impostor).status_code == 409
    unfilled = client.post("arrive", json=arrival(study, prolific_pid="{{%PROLIFIC_PID%}}"))
    assert (unfilled.status_code, "prolific_pid" in unfilled.text) == (422, True)


def test_a_personal_link_is_one_rater_and_goes_with_them(client, make_study):
    study = make_study()
    add_personal_links(study.database, study.id, ["P01"])
    link = personal_links(study.database, study.id)[0].token
    phone, laptop = (Rater(client, study, link=link) for _ in range(2))
    assert phone.session == laptop.session
    assert client.post("withdraw", headers=phone.headers).status_code == 200
    assert laptop.send((laptop.ids[0], "owl")).status_code == 401
    assert client.post("arrive", json=phone.arrival).status_code == 404


def test_bad_tokens_and_other_raters_trials_are_refused(client, make_study):
    study = make_study()
    rater, other = Rater(client, study), Rater(client, study)
    for response in (rater.send((other.ids[0], "owl")), rater.picture(other.ids[0])):
        assert (response.status_code, "not one of yours" in response.text) == (403, True)
    assert rater.picture(rater.ids[0], 1).status_code == 404
    assert rater.picture("9" * 5_000).status_code == 400
    for token in ("", new_token(), "' OR 1=1 --"):
        rater.headers = {"Authorization": f"Bearer {token}"}
        assert rater.send((rater.ids[0], "owl")).status_code == 401
    assert client.get(f"{PAGES}assets/runner.js").status_code == 200
    for path in (new_token(), "%00", "assets/..%2Fschema.py", "assets/schema.py"):
        assert client.get(f"{PAGES}{path}").status_code == 404
    assert read_progress(study)[0].n_answers == 0


@pytest.mark.parametrize(
    ("task", "responses"),
    [
        ("similarity", [[11, 3], [3, -1], [3], [3, 3, 3], [2.5, 3], [True, 3], ["3", 3], 3, None]),
        ("identification", [2, -1, "0", True, [0], 10**30]),
        ("naming", ["", "  ", "x" * 101, "a\x00b", "a\x1b[2J", "\ud800", 1]),
    ],
)
def test_answers_that_do_not_fit_their_trial_are_refused(client, make_study, task, responses):
    study = make_study(task)
    rater = Rater(client, study)
    good = (rater.ids[0], attentive(rater.trials[rater.ids[0]]))
    refusals = [rater.send(good, (rater.ids[1], response)) for response in responses]
    assert {refusal.status_code for refusal in refusals} == {422}
    assert rater.send(good, good).status_code == 422
    assert read_progress(study)[0].n_answers == 0
    if task == "similarity":
        assert refusals[0].json() == {"error": "A rating is a whole number from 0 to 10, not 11."}


def test_oversized_and_malformed_bodies_are_refused(client, make_study):
    rater = Rater(client, make_study())
    large = b" " * (MAX_BODY_BYTES + 1)
    bodies = [large, iter([large]), b"[" * 60_000, b"\xff\xfe", b'{"answers": []}']
    statuses = [
        client.post("answers", content=b, headers=rater.headers).status_code for b in bodies
    ]
    assert statuses == [413, 413, 422, 422, 422]


def test_a_flood_is_refused_and_spares_other_raters(client, make_study, monkeypatch):
    monkeypatch.setattr(service, "DELIVERIES_PER_RATER", Rate(burst=5, per_second=1e-6))
    monkeypatch.setattr(service, "JOINS_PER_LINK", Rate(burst=2, per_second=1e-6))
    study = make_study()
    flooder, bystander = Rater(client, study), Rater(client, study)
    flood = [flooder.send((flooder.ids[0], "owl")) for _ in range(7)]
    assert [response.status_code for response in flood] == [200] * 5 + [429] * 2
    assert flood[-1].headers["Retry-After"] == "1"
    assert client.post("join", json=arrival(study, consent=True)).status_code == 429
    assert 429 in {client.get(f"{PAGES}{new_token()}").status_code for _ in range(150)}
    assert bystander.send((bystander.ids[0], "owl")).status_code == 200


def test_a_throttle_refills_at_its_rate_up_to_its_burst():
    times = iter([0, 0, 0, 0, 0.5, 0.5, 100, 100, 100])
    throttle = Throttle(Rate(burst=2, per_second=2), lambda: next(times))
    for admitted in (True, True, False, True, False, True, True, False):
        if admitted:
            throttle.admit()
        else:
            with pytest.raises(Refusal):
                throttle.admit()


def test_a_failed_write_is_not_acknowledged_and_can_be_sent_again(client, make_study):
    study = make_study()
    rater = Rater(client, study)

    def fail(*arguments):
        raise OperationalError("INSERT", None, OSError("disk is full"))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(answers, "_accept", fail)
        refusal = rater.send((rater.ids[0], "owl"))
    assert (refusal.status_code, "disk" in refusal.text) == (503, False)
    assert rater.send((rater.ids[0], "owl")).json()["stored"] == rater.ids[:1]
    assert read_records(study).judgments["response"].tolist() == ["owl"]
