"""A study as tidy CSV files with a codebook."""

import io
import json
import zipfile
from typing import Any

import pandas as pd

from voxelsight.core.tables import to_csv
from voxelsight.studies.analysis import Outcome, analyse_all, report
from voxelsight.studies.catalogue import Study
from voxelsight.studies.records import Records, read_records

_RATER = {"rater": "The rater's number in this study."}
_STANDING = {
    "pilot": "Whether this was a pilot run, which the results leave out.",
    "included": "Whether the rater passes the exclusion rules and rulings.",
}
_PICTURE = {"version": "The set that the picture is from.", "stimulus": "The stimulus's name."}
_SIMULATED = {"simulated": "Whether the pictures were made from simulated data."}

CODEBOOK = {
    "judgments.csv": {
        **_RATER,
        **_STANDING,
        "trial": "The trial's place in the rater's sequence, from 1.",
        "task": "naming, identification or similarity.",
        "role": "test, practice or catch. Only test trials are analysed.",
        **_PICTURE,
        "category": "The stimulus's true category, as a WordNet 3.0 id.",
        "side": "Where the picture stood in a similarity trial with two: left or right.",
        "beside": "The version on the other side.",
        "options": "The names or stimuli offered, in the order shown, as a JSON list.",
        "truth": "The right name or stimulus.",
        "response": "The option chosen, or the name exactly as typed. An apostrophe is put before "
        "text that a spreadsheet would run as a formula.",
        "rating": "Similarity, from 0 (not similar) to 10 (the same).",
        "cannot_tell": "Whether the rater answered 'cannot tell'.",
        "grade": "For a typed name: correct, close, doubtful or wrong.",
        "grade_reason": "The rule that gave the grade, or 'reviewed'.",
        "score": "What is analysed: the rating, or 1 for right and 0 for wrong. 'Cannot tell' is "
        "empty in similarity, 0 in naming, and chance in identification.",
        "lenient_score": "For typed naming: 1 if the grade is correct or close.",
        "passed": "Whether a catch trial was passed.",
        "response_ms": "Milliseconds from the trial's first frame to its answer, in the browser.",
        "focus_losses": "Times the window lost focus during the trial.",
        "viewport_width": "Width of the browser's viewport, in CSS pixels.",
        "viewport_height": "Height of the browser's viewport, in CSS pixels.",
        "picture_width": "Width at which each picture was shown, in CSS pixels.",
        "pixel_ratio": "Device pixels to a CSS pixel.",
        "stored_at": "When the server stored the answer, in UTC.",
    },
    "raters.csv": {
        **_RATER,
        **_STANDING,
        "exclusion": "Why the rater is left out.",
        "ruled_in": "The researcher's ruling, if any: true to include, false to exclude.",
        "ruling_reason": "The reason given for that ruling.",
        "source": "The kind of link used: shared, personal, local or pilot.",
        "group": "The counterbalancing group, from 1.",
        "status": "finished, active, or idle for longer than the design allows.",
        "n_answers": "Trials answered, practice and catch trials among them.",
        "n_trials": "Trials dealt.",
        "n_failed_catches": "Catch trials failed.",
        "age": "In years, if asked and given.",
        "gender": "If asked and given.",
        "consented_at": "When the rater agreed to take part, in UTC.",
        "last_seen_at": "When their latest answer arrived, in UTC.",
    },
    "identities.csv": {
        **_RATER,
        "label": "The label of their personal link. This file identifies people: do not share it.",
        "prolific_pid": "Prolific's PROLIFIC_PID.",
        "prolific_study": "Prolific's STUDY_ID.",
        "prolific_session": "Prolific's SESSION_ID.",
    },
    "picture_results.csv": {
        "measure": "naming, naming_lenient, identification or similarity.",
        **_PICTURE,
        "mean": "The mean score of the included raters, pilots apart.",
        "low": "Lower end of its 95% interval over raters.",
        "high": "Upper end of that interval.",
        "n_raters": "Raters in the mean.",
    },
    "pictures.csv": {
        **_PICTURE,
        "origin": "How the picture was made.",
        "decoded_correctly": "Whether the category that it was made from was decoded right.",
        "sha256": "Digest of the PNG that raters saw.",
        "stimulus_sha256": "Digest of the stimulus's PNG.",
    },
    "picture_metrics.csv": {
        **_PICTURE,
        "metric": "A measure of the picture's likeness to its stimulus, taken at launch.",
        "value": "Its value.",
    },
}


def export_files(study: Study) -> dict[str, bytes]:
    """Every file of the export by name, all from one moment of the database."""
    records = read_records(study, details=True)
    outcomes, simulated = analyse_all(records), study.material.simulated
    files = {
        name: to_csv(table.reindex(columns=list(CODEBOOK[name])).assign(simulated=simulated))
        for name, table in _tables(records, outcomes).items()
    }
    entries = [
        {"file": name, "column": column, "meaning": meaning, "simulated": simulated}
        for name, columns in CODEBOOK.items()
        for column, meaning in (columns | _SIMULATED).items()
    ]
    design = {"simulated": simulated, "notes": study.material.notes}
    return files | {
        "codebook.csv": to_csv(pd.DataFrame(entries)),
        "design.json": _json(design | {"design": study.design.model_dump(mode="json")}),
        "results.json": _json(report(records, outcomes)),
    }


def export_zip(study: Study) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in export_files(study).items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _tables(records: Records, outcomes: list[Outcome]) -> dict[str, pd.DataFrame]:
    study, judgments = records.study, records.judgments
    versions = study.material.versions
    results = [outcome.pictures.assign(measure=outcome.measure.key) for outcome in outcomes]
    pictures = [
        {
            "version": name,
            "stimulus": stimulus,
            "origin": version.origin,
            "decoded_correctly": version.decoded_correctly.get(stimulus),
            "sha256": digest,
            "stimulus_sha256": study.material.stimuli[stimulus].picture,
        }
        for name, version in versions.items()
        for stimulus, digest in version.pictures.items()
    ]
    metrics = [
        {"version": name, "stimulus": stimulus, "metric": metric, "value": value}
        for name, version in versions.items()
        for metric, values in version.metrics.items()
        for stimulus, value in values.items()
    ]
    return {
        "judgments.csv": judgments.assign(
            trial=judgments["trial"] + 1,
            options=[json.dumps(o, ensure_ascii=False) if o else "" for o in judgments["options"]],
            stored_at=pd.to_datetime(
                judgments["stored_at"].astype(float).round(), unit="s", utc=True
            ),
        ),
        "raters.csv": records.raters,
        "identities.csv": records.raters,
        "picture_results.csv": pd.concat(results),
        "pictures.csv": pd.DataFrame(pictures),
        "picture_metrics.csv": pd.DataFrame(metrics),
    }


def _json(content: dict[str, Any]) -> bytes:
    return json.dumps(content, indent=2, allow_nan=False).encode()
