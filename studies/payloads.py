"""All that a rater's browser is told. No title, version, stimulus name or right answer is in it."""

from typing import Any

from voxelsight.studies.catalogue import Study
from voxelsight.studies.enrolment import Sheet
from voxelsight.studies.links import Link
from voxelsight.studies.planning import estimate_minutes

PROLIFIC_COMPLETION = "https://app.prolific.com/submissions/complete?cc="


def describe_study(study: Study, link: Link) -> dict[str, Any]:
    design, material = study.design, study.material
    return {
        "consent": design.consent,
        "instructions": {task: design.instructions[task] for task in design.tasks},
        "ask_age_and_gender": design.ask_age_and_gender,
        "break_every": design.break_every,
        "minutes": estimate_minutes(design, len(material.stimuli), len(material.versions)),
        "simulated": material.simulated,
        "pilot": link.kind == "pilot",
    }


def describe_session(sheet: Sheet, n_answers: int) -> dict[str, Any]:
    trials = [
        {
            "id": trial_id,
            "task": trial.task,
            "practice": trial.role == "practice",
            "n_pictures": len(trial.pictures),
            "names": trial.options if trial.task == "naming" else [],
        }
        for trial_id, trial in sheet.trials.items()
    ]
    return {
        "token": sheet.token,
        "trials": trials,
        "n_answers": n_answers,
        "completion": describe_completion(sheet, n_answers),
    }


def describe_completion(sheet: Sheet, n_answers: int) -> dict[str, Any] | None:
    if n_answers < len(sheet.trials):
        return None
    code = sheet.study.design.completion_code
    return {"code": code, "url": f"{PROLIFIC_COMPLETION}{code}" if sheet.from_prolific else None}
