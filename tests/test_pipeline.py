import io
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from helpers import blobs, save, write_plain
from PIL import Image

from voxelsight.core.data import open_dataset
from voxelsight.core.decoding import FeatureDecoder
from voxelsight.core.enhancement import EnhancementSettings
from voxelsight.core.errors import InputError
from voxelsight.core.evaluation.scores import pixel_scores
from voxelsight.core.features.network import picture_features
from voxelsight.core.picture_sets import zip_sets
from voxelsight.core.pictures import read_mean_picture, read_picture
from voxelsight.core.pipeline import Analysis, Project, Settings, add_project, list_projects
from voxelsight.core.pipeline.result_sets import analyses_run, comparison_of, result_sets
from voxelsight.core.pipeline.snapshot import current_snapshot
from voxelsight.core.reconstruction import reconstruct_subject
from voxelsight.core.reconstruction.ridge import WideRidge
from voxelsight.core.report.document import html_report
from voxelsight.core.report.tables import Scoreboard
from voxelsight.core.workspace import Workspace

SWAN, FLAMINGO = "n01858441", "n02007558"
EXEMPLARS = EnhancementSettings(generator="exemplar", exemplars="experiment/exemplars")


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    root = tmp_path_factory.mktemp("finished")
    write_plain(root / "experiment")
    (root / "experiment" / "dataset.json").write_text('{"name": "<b>Mine</b>", "simulated": true}')
    project = add_project(Workspace(root), root / "experiment", Settings(enhancement=EXEMPLARS))
    for settings in Analysis(project, "sub-1").run().controls():
        Analysis(project, "sub-1", settings).run()
    return root


@pytest.fixture
def project(finished, tmp_path):
    """A copy of a workspace in which everything has been run."""
    return list_projects(Workspace(shutil.copytree(finished, tmp_path / "moved")))[0]


def reopened(project):
    return Project(project.workspace, project.id)


def test_ridge_reconstruction_equals_ridge_on_the_pixels(rng):
    responses, pictures = rng.standard_normal((30, 12)), rng.random((30, 6, 6, 3))
    ours = WideRidge(responses, pictures)
    direct = FeatureDecoder("ridge", None, weight_voxels=True).fit(
        responses, pictures.reshape(30, -1)
    )
    np.testing.assert_allclose(
        ours.predict(responses).reshape(30, -1), direct.predict(responses), atol=1e-5
    )


def test_reconstruction_sees_no_test_picture_and_falls_to_chance_when_shuffled(plain, rng):
    dataset = open_dataset(plain)
    subject = dataset.subject("sub-1")
    truths = np.stack(
        [read_mean_picture(dataset.stimuli[name], 32) for name in subject.test_stimuli]
    )
    for name in subject.test_stimuli:
        dataset.stimuli[name][0].unlink()

    def two_way(responses):
        pictures = reconstruct_subject(replace(subject, responses=responses), dataset.stimuli)
        r = pixel_scores(truths, np.stack(list(pictures.values())) / 255)["pearson"]
        return (r < r.diagonal()[:, None]).sum() / 90

    assert two_way(subject.responses) > 0.95
    shuffled = [two_way(rng.permutation(subject.responses)) for _ in range(20)]
    assert np.mean(shuffled) == pytest.approx(0.5, abs=0.06)


def test_network_features_are_timms_own(rng):
    picture = blobs(rng, 224, 30)
    space, values = picture_features("resnet18.a1_in1k", [picture])
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    config = {**timm.data.resolve_model_data_config(network), "crop_pct": 1}
    with torch.no_grad():
        logits = network(timm.data.create_transform(**config)(Image.fromarray(picture))[None])
    assert list(space.layers) == [*(f"stage{n}" for n in range(1, 6)), "embedding", "logits"]
    np.testing.assert_allclose(values[:, -1000:], logits, atol=1e-3)


def test_a_moved_workspace_opens_whole_and_computes_nothing_again(project):
    before = set(project.workspace.root.glob("results/*/*"))
    pictures = Analysis(project, "sub-1").run().pictures()
    assert len(pictures.files) == 10
    assert all(file.is_relative_to(project.workspace.root) for file in pictures.files.values())
    assert set(project.workspace.root.glob("results/*/*")) == before


def test_an_edit_outdates_exactly_the_affected_pictures(project):
    settings = project.record.settings.but(categories="true")
    before = Analysis(project, "sub-1", settings).run()
    target = next(w for w in (FLAMINGO, "n01855672") if w != before.enhancer.mapping[SWAN].wnid)
    before.enhancer.mapping.choose({SWAN: target})
    edited = Analysis(reopened(project), "sub-1", settings)
    assert (edited.out_of_date, edited.pictures()) == (["Item05"], None)
    after = edited.run(edited.out_of_date)
    assert (after.out_of_date, after.enhancements["Item05"].match.wnid) == ([], target)
    assert "Mapping edited for 1 of" in after.pictures().origin
    after.enhancer.mapping.log.undo()
    assert Analysis(reopened(project), "sub-1", settings).out_of_date == []


def test_changed_data_are_never_answered_from_old_results(project, rng):
    path = project.dataset.root / "sub-1" / "responses.npy"
    np.save(path, rng.permutation(np.load(path)))
    analysis = Analysis(reopened(project), "sub-1")
    assert (analysis.decoding, analysis.reconstructions, len(analysis.out_of_date)) == (
        None,
        None,
        10,
    )


def test_the_controls_are_what_they_say(project):
    sets = {
        one.name.removeprefix("Control: "): one
        for one in result_sets(analyses_run(project, "sub-1"))
    }
    assert list(sets) == [
        "Reconstruction", "Enhanced", "generator alone", "wrong category", "true category",
        "shuffled brain data", "flat grey",
    ]  # fmt: skip
    assert set(sets["true category"].analysis.decoded_correctly().values()) == {True}
    assert set(sets["wrong category"].analysis.decoded_correctly().values()) == {False}
    assert "True categories (a control" in sets["true category"].pictures.origin
    real, shuffled = (sets[name].pictures.files for name in ("Enhanced", "shuffled brain data"))
    assert set(real.values()) == set(shuffled.values())
    assert all(real[name] != shuffled[name] for name in real)
    alone = sets["generator alone"].analysis.enhancements["Item00"]
    assert alone.picture.read_bytes() == alone.generated.read_bytes()
    summary = Scoreboard(list(sets.values())).summary.set_index(["metric", "set"])
    two_way = summary.loc["pearson_2way", "mean"]
    assert two_way["Enhanced"] > 0.9 > two_way["Control: generator alone"]
    assert two_way["Control: flat grey"] == 0.5
    assert list(comparison_of(list(sets.values())).decoded_correctly) == ["Enhanced"]


def test_changes_are_paired_with_the_sets_own_reconstructions(project):
    board = Scoreboard(result_sets([Analysis(project, "sub-1")]))
    before, after = (board.per_stimulus[name]["rmse"] for name in ("Reconstruction", "Enhanced"))
    row = board.summary.set_index(["set", "metric"]).loc["Enhanced", "rmse"]
    assert row["percent_change"] == pytest.approx(100 * (after.mean() / before.mean() - 1))
    assert row["change_low"] < (after - before).mean() < row["change_high"]
    np.testing.assert_allclose(
        board.percent_changes("rmse")["Enhanced"], 100 * (after / before - 1)
    )
    assert board.by_decoding()["Images"].astype(int).sum() == 10


def test_sets_are_named_by_what_differs(project):
    settings = project.record.settings
    Analysis(project, "sub-1", settings.but(decoding=settings.decoding.but(method="lr"))).run()
    names = [one.name for one in result_sets(analyses_run(project, "sub-1"))]
    assert names[1:3] == ["Enhanced (ridge)", "Enhanced (lr)"]
    assert "Control: true category (ridge)" in names


def test_exports_are_marked_simulated_and_the_report_works_offline(project, browser, tmp_path):
    board = Scoreboard(result_sets(analyses_run(project, "sub-1")))
    assert board.tidy()["simulated"].all() and board.summary_export()["simulated"].all()
    assert len(board.tidy()) == 70
    with ZipFile(io.BytesIO(zip_sets([one.pictures for one in board.sets]))) as archive:
        assert b'"simulated":true' in archive.read("Enhanced/Item00.png")
    (tmp_path / "report.html").write_text(html_report(board), "utf-8")
    with browser.new_context(offline=True) as context:
        page, requested = context.new_page(), []
        page.on("request", lambda request: requested.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert page.locator("h1").inner_text() == "<b>Mine</b>"
        assert page.locator(".js-plotly-plot .barlayer").count() == 4
        assert "Item10, Item11" in page.locator("details", has_text="train: 50").text_content()
        assert all(
            text in page.content() for text in ("Simulated data", "Exemplar generator", "seed")
        )
    assert not [url for url in requested if url.startswith("http")]


def test_stored_results_are_shown_without_torch_or_scikit_learn(project):
    script = (
        "import sys; from voxelsight.core.pipeline import *;"
        "from voxelsight.core.workspace import Workspace;"
        "from voxelsight.pages import home, mapping, results;"
        "assert Analysis(list_projects(Workspace(sys.argv[1]))[0], 'sub-1').pictures();"
        "print({'torch', 'sklearn'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, project.workspace.root],
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.strip() == "set()"


def test_imported_reconstructions_outlive_their_folder(tmp_path, workspace, rng):
    root, pictures = tmp_path / "outside", [blobs(rng) for _ in range(3)]
    for number, picture in enumerate(pictures):
        save(root / "stimuli" / f"s{number}.png", blobs(rng))
        save(root / "reconstructions" / f"image-s{number}.tif", picture)
    pd.DataFrame({"stimulus": ["s0", "s1", "s2"], "category": "dog"}).to_csv(
        root / "categories.csv"
    )
    project = add_project(workspace, root)
    shutil.rmtree(root / "reconstructions")
    analysis = Analysis(reopened(project), None)
    np.testing.assert_array_equal(read_picture(analysis.reconstructions.files["s1"]), pictures[1])
    assert "a control" in analysis.category_origin


def test_changed_reconstructions_outdate_what_was_made_from_them(plain, workspace, rng):
    for name in ("Item00", "Item01", "Item59"):
        save(plain / "reconstructions" / f"{name}.png", blobs(rng))
    settings = Settings(
        categories="true", enhancement=EXEMPLARS.but(exemplars=str(plain / "exemplars"))
    )
    before = Analysis(add_project(workspace, plain, settings), "sub-1").run()
    assert list(before.pictures().files) == ["Item00", "Item01"]  # not the training picture
    changed = save(plain / "reconstructions" / "Item01.png", blobs(rng))
    after = Analysis(add_project(workspace, plain), "sub-1")
    assert after.out_of_date == ["Item01"]
    np.testing.assert_array_equal(
        read_picture(after.reconstructions.files["Item01"]), read_picture(changed)
    )


def test_one_subjects_imports_are_not_credited_to_another(project):
    shutil.copytree(project.dataset.root / "sub-1", project.dataset.root / "sub-2")
    setting = project.add_reconstructions(Analysis(project, "sub-1").reconstructions, "sub-1")
    other = Analysis(
        reopened(project), "sub-2", Settings(reconstruction=setting, categories="true")
    )
    assert other.reconstructions is None
    with pytest.raises(InputError, match="were imported for sub-2"):
        other.prepare()


def test_a_moved_data_set_keeps_its_edits_and_result_sets(project, tmp_path):
    log = Analysis(project, "sub-1").enhancer.mapping.log
    log.reveal(["n02139199"])
    log.record({"n02139199": FLAMINGO}, "editor")
    project.move_to(Path(shutil.move(project.dataset.root, tmp_path / "elsewhere")))
    analyses = analyses_run(reopened(project), "sub-1")
    assert len(result_sets(analyses)) == 7
    assert analyses[0].enhancer.mapping.edits["n02139199"].saw_stimulus


def test_the_split_by_decoding_follows_the_decoders_first_choice(project):
    analysis = Analysis(project, "sub-1")
    right = {name: analysis.decoding.true_rank(name) == 1 for name in analysis.stimuli}
    assert analysis.decoded_correctly() == right


def test_whatever_eases_decoding_is_named_in_the_pictures_origin(project):
    root = project.dataset.root
    assert "test stimuli" not in Analysis(project, "sub-1").pictures().origin
    shutil.copytree(root / "exemplars", root / "candidates")
    shutil.copy(root / "stimuli" / "Item00.png", root / "candidates" / "dog")
    trials = root / "sub-1" / "trials.csv"
    trials.write_text(
        trials.read_text()
        .replace("Item10", "Item00")
        .replace("Item11,cat,train", "Item01,cat,imagined")
    )
    origin = Analysis(reopened(project), "sub-1").run().pictures().origin
    assert "1 test stimuli also occur in training" in origin
    assert "1 pictures in candidates/ are near copies" in origin


def test_controls_that_cannot_be_made_are_not_offered(project):
    trials = project.dataset.root / "sub-1" / "trials.csv"
    trials.write_text(trials.read_text().replace("test", "train", 9))
    analysis = Analysis(reopened(project), "sub-1").prepare()
    assert [settings.control for settings in analysis.controls()] == ["generator", "true", "grey"]


def test_a_snapshot_lasts_until_anything_that_it_read_changes(project, rng):
    workspace, root = project.workspace, project.dataset.root

    def snapshot():
        return current_snapshot(workspace, project.id)

    analysis = Analysis(project, "sub-1")
    changes = [
        lambda: save(root / "stimuli" / "Item00.png", blobs(rng)),
        lambda: save(root / "exemplars" / "dog" / "2.png", blobs(rng)),
        lambda: save(root / "candidates" / "dog" / "1.png", blobs(rng)),
        lambda: np.save(root / "sub-1" / "responses.npy", np.zeros((60, 80))),
        lambda: analysis.enhancer.mapping.choose({SWAN: FLAMINGO}),
        lambda: analysis.enhancer.mapping.log.undo(),
        lambda: workspace.store.save("enhanced", {}, {}),
        lambda: workspace.store.save("of-a-new-kind", {}, {}),
        lambda: project.use(analysis.settings.but(categories="true")),
        lambda: shutil.move(root, root.with_name("gone")),
    ]
    for change in changes:
        before = snapshot()
        assert snapshot().remember(object) is before.remember(object)
        time.sleep(0.02)  # a folder's date has ticks
        change()
        assert snapshot().remember(object) is not before.remember(object)
