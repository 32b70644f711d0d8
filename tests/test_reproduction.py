import shutil

import numpy as np
import pandas as pd
from helpers import serving
from stand_ins import SimulatedStudy

from voxelsight.core.enhancement import EnhancementSettings, blends, style_transfer
from voxelsight.core.enhancement.biggan import WEIGHTS
from voxelsight.core.pictures import read_picture
from voxelsight.core.pipeline.public_data import reproduce_paper
from voxelsight.core.pipeline.result_sets import analyses_run, result_sets
from voxelsight.core.report.tables import Scoreboard


def test_the_paper_is_reproduced_from_a_server_of_stand_ins(
    shared_data, small_biggan, workspace, tmp_path, monkeypatch
):
    host, beliy = tmp_path / "host", shared_data / "god-beliy"
    ids = pd.read_csv(shared_data / "god-ids" / "imageID_test.csv", header=None)[0]
    study = SimulatedStudy(
        n_train=10, n_others=30, n_units=20, layers=("cnn7", "cnn8"), test_ids=ids
    )
    study.write(host, ["Subject3"], n_voxels=35, n_seen=2, n_imagined=1, noise=2)
    shutil.copy(beliy / "collage.jpeg", host)
    shutil.copy(small_biggan[0], host / WEIGHTS.name)
    monkeypatch.setattr(style_transfer, "N_STEPS", 2)
    monkeypatch.setattr(blends, "_N_DRAWS", 1)
    with serving(host) as address:
        monkeypatch.setenv("VOXELSIGHT_MIRROR", address)
        project = reproduce_paper(workspace, EnhancementSettings(style_network="resnet18.a1_in1k"))
    board = Scoreboard(result_sets(analyses_run(project, "Subject3")))
    assert [one.name for one in board.sets] == [
        "Reconstruction",
        "Enhanced (paper, lr, paper decoding, 30 candidates)",
        "Enhanced (paper, slr, paper decoding, 30 candidates)",
        "Enhanced (layout, ridge, default decoding)",
    ]
    assert len(board.stimuli) == 50
    for name in board.stimuli:
        cut = {
            "stimuli": board.stimulus_files[name][0],
            "reconstructions": board.sets[0].pictures.files[name],
        }
        for folder, file in cut.items():
            np.testing.assert_array_equal(
                read_picture(file), read_picture(beliy / folder / f"{name}.png")
            )
    assert np.mean(list(board.sets[1].decoded_correctly().values())) > 0.2  # chance: 1 in 30
