import io
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from PIL import Image
from rater_rig import answer, attentive, simulate_rater
from sqlalchemy import func, select, update

from voxelsight.core.categories.wordnet import wordnet
from voxelsight.core.errors import InputError
from voxelsight.core.picture_sets import read_picture_set
from voxelsight.core.workspace import Workspace
from voxelsight.studies import (
    Design,
    create_paper_studies,
    find_study,
    launch,
    list_studies,
    schema,
)
from voxelsight.studies.answers import check_answers, store_parcels
from voxelsight.studies.backup import back_up, restore
from voxelsight.studies.catalogue import read_png, set_open
from voxelsight.studies.database import URL_VARIABLE, open_studies, reading, writing
from voxelsight.studies.enrolment import withdraw
from voxelsight.studies.export import export_files
from voxelsight.studies.links import add_personal_links, personal_links
from voxelsight.studies.messages import Answer, Refusal
from voxelsight.studies.records import read_progress
from voxelsight.studies.standing import rule

pytestmark = pytest.mark.usefixtures("either_database")


def count(study, table):
    with reading(study.database) as connection:
        return connection.scalar(select(func.count()).select_from(table))


def parcel(sheet, *responses, start=0):
    ids = list(sheet.trials)[start:]
    return check_answers(
        sheet, [Answer(**answer(*pair)) for pair in zip(ids, responses, strict=False)]
    )


def groups(study):
    return read_progress(study)[1]["group"].tolist()


def test_the_migration_builds_the_declared_tables(workspace):
    with reading(open_studies(workspace)) as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_launch_freezes_the_pixels_and_drops_their_metadata(workspace, comparison, tmp_path):
    comparison.versions[1].export(tmp_path / "exported")
    exported = read_picture_set(tmp_path / "exported", "Enhanced")
    file = exported.files["stimulus-002"]
    before = np.asarray(Image.open(file))
    launch(workspace, Design(title="t", picture_side=32), replace(comparison, versions=(exported,)))
    Image.new("RGB", (32, 32)).save(file)

    study = find_study(workspace, "t")
    png = read_png(study.database, study.material.versions["Enhanced"].pictures["stimulus-002"])
    frozen = Image.open(io.BytesIO(png))
    assert np.array_equal(frozen, before)
    assert (frozen.format, frozen.info) == ("PNG", {})
    assert study.material.simulated


def test_the_paper_studies_are_made_once(workspace, comparison):
    naming, _ = create_paper_studies(workspace, comparison, "Demo")
    create_paper_studies(workspace, comparison, "Demo")
    simulate_rater(naming, n_answers=3)
    simulate_rater(naming, kind="pilot")
    assert [(s.title, s.n_raters, s.n_answers, s.simulated) for s in list_studies(workspace)] == [
        ("Demo: naming", 1, 3, True),
        ("Demo: similarity", 0, 0, True),
    ]
    with pytest.raises(InputError, match="already a study"):
        launch(workspace, naming.design, comparison)


def test_an_answer_is_stored_once_and_the_first_stands(make_study):
    study = make_study()
    sheet = simulate_rater(study, n_answers=0)
    first, second = list(sheet.trials)[:2]
    together = store_parcels(
        study.database, [parcel(sheet, "owl"), parcel(sheet, "owl"), parcel(sheet, "cat")]
    )
    assert [(r.stored, r.superseded) for r in together] == [
        ([first], []),
        ([first], []),
        ([], [first]),
    ]

    (later,) = store_parcels(study.database, [parcel(sheet, "dog", "duck")])
    assert (later.stored, later.superseded, later.n_answers) == ([second], [first], 2)
    with reading(study.database) as connection:
        stored = connection.execute(select(schema.answers.c.trial_id, schema.answers.c.response))
        assert sorted(stored) == [(first, "owl"), (second, "duck")]


def test_one_raters_gap_does_not_cost_another_their_answer(make_study):
    study = make_study()
    skipper, steady = (simulate_rater(study, n_answers=0) for _ in range(2))
    refused, receipt = store_parcels(
        study.database, [parcel(skipper, "owl", start=1), parcel(steady, "owl")]
    )
    assert refused.status == 409
    assert receipt.n_answers == count(study, schema.answers) == 1


def test_racing_writers_store_one_answer_and_fill_groups_evenly(make_study):
    study = make_study()
    with ThreadPoolExecutor(4) as pool:
        sheets = list(pool.map(lambda _: simulate_rater(study, n_answers=0), range(12)))
        rivals = [[parcel(sheets[0], f"name {number}")] for number in range(8)]
        receipts = list(pool.map(store_parcels, [study.database] * 8, rivals))
    assert groups(study) == [1, 2] * 6
    assert sum(len(receipt.stored) for (receipt,) in receipts) == count(study, schema.answers) == 1


@pytest.mark.parametrize("loss", ["idle", "withdrawn", "excluded", "inattentive"])
def test_a_lost_raters_group_is_refilled(make_study, loss):
    study = make_study(n_catch=2)
    simulate_rater(study)
    respond = (lambda trial: "no idea") if loss == "inattentive" else attentive
    second = simulate_rater(study, respond, n_answers=1 if loss == "idle" else None)
    if loss == "withdrawn":
        withdraw(second)
    if loss == "excluded":
        rule(study, 2, include=False, reason="knew the stimuli")
    with writing(study.database) as connection:
        connection.execute(update(schema.raters).values(last_seen_at=0))
    simulate_rater(study)
    assert groups(study)[-1] == 2


def test_pilots_take_no_place(make_study):
    study = make_study(max_raters=1)
    simulate_rater(study, kind="pilot")
    simulate_rater(study)
    assert groups(study) == [1, 1]
    with pytest.raises(Refusal, match="full"):
        simulate_rater(study)


def test_a_closed_study_lets_those_under_way_finish(make_study):
    study = make_study()
    sheet = simulate_rater(study, n_answers=5)
    set_open(study, False)
    with pytest.raises(Refusal, match="closed"):
        simulate_rater(study)
    assert store_parcels(study.database, [parcel(sheet, "owl", start=5)])[0].n_answers == 6


def test_withdrawal_erases_one_rater_even_from_the_files(make_study, workspace):
    study = make_study()
    leaver = simulate_rater(study, lambda trial: "a very private remark", n_answers=4)
    simulate_rater(study)
    withdraw(leaver)
    withdraw(leaver)

    assert [count(study, table) for table in (schema.raters, schema.trials, schema.answers)] == [
        1,
        6,
        6,
    ]
    assert read_progress(study)[0].n_withdrawn == 1
    assert store_parcels(study.database, [parcel(leaver, "owl", start=4)])[0].status == 401
    for file in workspace.root.glob("studies.sqlite*"):
        assert b"private remark" not in file.read_bytes()


def test_personal_links_need_distinct_labels(make_study):
    study = make_study()
    add_personal_links(study.database, study.id, ["P10", "P2"])
    with pytest.raises(InputError, match="Change P2"):
        add_personal_links(study.database, study.id, ["P3", " P2"])
    assert [link.label for link in personal_links(study.database, study.id)] == ["P2", "P10"]


def test_a_backup_taken_under_load_is_consistent(make_study, tmp_path, monkeypatch):
    study, done = make_study(), threading.Event()
    simulate_rater(study)

    def keep_rating():
        while not done.is_set():
            simulate_rater(study)

    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(keep_rating)
        try:
            counts = back_up(study.database, tmp_path / "backups" / "today.sqlite")
        finally:
            done.set()
        load.result()
    assert [file.name for file in (tmp_path / "backups").iterdir()] == ["today.sqlite"]
    with pytest.raises(InputError, match="exists already"):
        back_up(study.database, tmp_path / "backups" / "today.sqlite")

    monkeypatch.delenv(URL_VARIABLE, raising=False)
    elsewhere = Workspace(tmp_path / "elsewhere")
    restore(tmp_path / "backups" / "today.sqlite", open_studies(elsewhere))
    copy = find_study(elsewhere, "1")
    assert read_progress(copy)[0].n_answers == count(copy, schema.answers) == counts["answers"] >= 6


def test_a_restored_study_is_the_same_and_takes_new_raters(workspace, comparison, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv(URL_VARIABLE, raising=False)
        original = launch(
            Workspace(tmp_path / "old"), Design(title="t", picture_side=32), comparison
        )
    simulate_rater(original)
    back_up(original.database, tmp_path / "backup.sqlite")

    restore(tmp_path / "backup.sqlite", open_studies(workspace))
    restored = find_study(workspace, "t")
    assert export_files(restored) == export_files(original)
    simulate_rater(restored)
    assert groups(restored) == [1, 2]
    with pytest.raises(InputError, match="already holds studies"):
        restore(tmp_path / "backup.sqlite", open_studies(workspace))


def test_a_list_never_offers_a_second_fair_name(workspace, comparison):
    nouns = ["n02139199", "n02799175", "duck", "mallard", "owl", "harp"]  # a bat, a baseball bat
    categories = dict(zip(comparison.stimuli, map(wordnet().resolve, nouns), strict=True))
    design = Design(title="t", tasks=("naming",), naming="list", n_names=5, picture_side=32)
    study = launch(workspace, design, replace(comparison, categories=categories))
    options = {trial.truth: trial.options for trial in study.schedule.trials(0, 1)}
    assert "mallard" not in options["duck"]
    assert "duck" not in options["mallard"]
