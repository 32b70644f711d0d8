"""``voxelsight study ...`` and ``voxelsight collect``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from voxelsight.cli.common import JsonOption, WorkspaceOption, report, say, table

if TYPE_CHECKING:
    from voxelsight.studies import Study

app = typer.Typer(help="Create, export and analyse rater studies.", no_args_is_help=True)

COLLECT_PORT = 8600
_MAX_DESIGN_BYTES = 1_000_000

StudyArgument = Annotated[str, typer.Argument(metavar="STUDY", help="Its title or its number.")]
AddressOption = Annotated[str, typer.Option(help="Where raters reach `voxelsight collect`.")]
_LOCAL_ADDRESS = f"http://127.0.0.1:{COLLECT_PORT}"


@app.command()
def create(
    stimuli: Annotated[Path, typer.Argument(help="Folder of the original pictures.")],
    versions: Annotated[
        list[str], typer.Argument(help="Folders of <stimulus>.png, each as PATH or NAME=PATH.")
    ],
    title: Annotated[str, typer.Option(help="Raters never see it.")],
    categories: Annotated[
        Path | None, typer.Option(help="CSV of stimulus and true category, for naming.")
    ] = None,
    task: Annotated[
        list[str] | None,
        typer.Option(help="naming, identification or similarity; may be repeated."),
    ] = None,
    preset: Annotated[str, typer.Option(help="balanced, or paper for its protocol.")] = "balanced",
    design: Annotated[
        Path | None, typer.Option(help="JSON of further settings, or an export's design.json.")
    ] = None,
    completion_code: Annotated[str | None, typer.Option(help="Prolific's, for example.")] = None,
    address: AddressOption = _LOCAL_ADDRESS,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Launch a study from folders of pictures. By default: naming, then similarity."""
    from voxelsight.core.errors import check_option
    from voxelsight.core.workspace import Workspace
    from voxelsight.studies import Design, launch
    from voxelsight.studies.folders import read_comparison
    from voxelsight.studies.links import check_address
    from voxelsight.studies.planning import describe_plan

    check_address(address)
    given = {"title": title, "tasks": task, "completion_code": completion_code}
    settings = _read_settings(design) | {k: v for k, v in given.items() if v is not None}
    is_paper = check_option("preset", preset, ["balanced", "paper"]) == "paper"
    chosen = Design.paper(**settings) if is_paper else Design(**settings)
    comparison, notes = read_comparison(stimuli, versions, categories)
    study = launch(Workspace(workspace), chosen, comparison)
    for note in (*notes, *study.material.notes):
        say(note)
    plan = describe_plan(chosen, len(study.material.stimuli), len(study.material.versions))
    _report_links(study, address, as_json, [f"Launched study {study.id}: {chosen.title}", *plan])


@app.command("list")
def list_all(workspace: WorkspaceOption = None, as_json: JsonOption = False) -> None:
    """List the studies and their progress."""
    from dataclasses import asdict

    from voxelsight.core.workspace import Workspace
    from voxelsight.studies import list_studies

    found = list_studies(Workspace(workspace))
    rows = [
        (
            study.id,
            study.title + (" (simulated)" if study.simulated else ""),
            "open" if study.is_open else "closed",
            study.n_raters,
            study.n_answers,
        )
        for study in found
    ]
    lines = table(["Number", "Title", "State", "Raters", "Answers"], rows)
    nothing = ["There are no studies yet. Start with: voxelsight study create --help"]
    report(as_json, {"studies": [asdict(study) for study in found]}, lines if found else nothing)


@app.command()
def links(
    study: StudyArgument,
    personal: Annotated[
        list[str] | None, typer.Option(help="Add a personal link with this label; may be repeated.")
    ] = None,
    address: AddressOption = _LOCAL_ADDRESS,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a study's links."""
    from voxelsight.studies.links import add_personal_links, check_address

    check_address(address)
    found = _find(workspace, study)
    if personal:
        add_personal_links(found.database, found.id, personal)
    _report_links(found, address, as_json, [])


@app.command()
def close(
    study: StudyArgument,
    reopen: Annotated[bool, typer.Option("--reopen", help="Admit raters again.")] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Admit no more raters. Those under way can finish."""
    from voxelsight.studies.catalogue import set_open

    found = _find(workspace, study)
    set_open(found, reopen)
    say(f"{found.design.title} is {'open' if reopen else 'closed'}.")


@app.command()
def analyze(
    study: StudyArgument,
    pilots: Annotated[bool, typer.Option("--pilots", help="Analyse the pilots instead.")] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give means, intervals, paired tests, agreement and correlations with the metrics."""
    from voxelsight.studies import analysis
    from voxelsight.studies.records import read_records
    from voxelsight.studies.tabulation import all_tables

    records = read_records(_find(workspace, study))
    outcomes = analysis.analyse_all(records, pilots=pilots)
    facts = analysis.report(records, outcomes, pilots=pilots)
    lines = [f"{facts['title']}. Raters counted: {facts['n_raters']}.", *facts["cautions"]]
    lines += [f"{name}: {origin}" for name, origin in facts["origins"].items()]
    for outcome in outcomes:
        chance = f" (chance {outcome.chance:.1%})" if outcome.chance else ""
        lines += ["", outcome.measure.label + (chance if outcome.versions else ": no answers yet")]
        for part in all_tables(outcome):
            lines += ["", *table(list(part.columns), part.to_numpy().tolist())]
    report(as_json, facts, lines)


@app.command()
def export(
    study: StudyArgument,
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write tidy CSV files, a codebook, the design and the results."""
    from voxelsight.core.errors import InputError
    from voxelsight.core.files import visible_entries, write_whole
    from voxelsight.studies.export import export_files

    found = _find(workspace, study)
    if out.exists() and visible_entries(out):
        raise InputError(f"{out} is not empty. Give a new folder, so that nothing is overwritten.")
    files = export_files(found)
    for name, content in files.items():
        write_whole(out / name, content)
    facts = {"simulated": found.material.simulated, "folder": str(out), "files": list(files)}
    report(as_json, facts, [f"Wrote to {out}: {', '.join(files)}"])


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The SQLite file to make.")],
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Copy every study, with its pictures and answers, while raters carry on."""
    from voxelsight.core.workspace import Workspace
    from voxelsight.studies.backup import back_up
    from voxelsight.studies.database import open_studies

    _report_copy(back_up(open_studies(Workspace(workspace)), file), f"to {file}", as_json)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file made by `voxelsight study backup`.")],
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Load a backup into a workspace or database that holds no studies."""
    from voxelsight.core.workspace import Workspace
    from voxelsight.studies import backup
    from voxelsight.studies.database import open_studies

    _report_copy(backup.restore(file, open_studies(Workspace(workspace))), f"from {file}", as_json)


def collect(
    host: Annotated[str, typer.Option(help="0.0.0.0 admits other machines.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535)] = COLLECT_PORT,
    workspace: WorkspaceOption = None,
) -> None:
    """Serve the rater pages and nothing else."""
    from voxelsight.core.workspace import Workspace
    from voxelsight.studies import list_studies
    from voxelsight.studies.server import listen, serve

    folder = Workspace(workspace)
    n_open = sum(study.is_open for study in list_studies(folder))
    with listen(host, port) as listener:
        say(
            f"Serving raters on {host}, port {listener.getsockname()[1]}. Open studies: {n_open}. "
            "`voxelsight study links` prints their links; Ctrl+C stops."
        )
        serve(folder, listener)


def _find(workspace: Path | None, study: str) -> "Study":
    from voxelsight.core.workspace import Workspace
    from voxelsight.studies import find_study

    return find_study(Workspace(workspace), study)


def _read_settings(path: Path | None) -> dict[str, Any]:
    from pydantic import TypeAdapter, ValidationError

    from voxelsight.core.errors import InputError, explain

    if path is None:
        return {}
    if path.stat().st_size > _MAX_DESIGN_BYTES:
        raise InputError(f"{path} is too large to be a design. Give a JSON object of settings.")
    as_object = TypeAdapter(dict[str, Any])
    try:
        settings = as_object.validate_json(path.read_text("utf-8-sig", "replace"))
        return as_object.validate_python(settings.get("design", settings))
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)} Give a JSON object of settings.") from error


def _report_links(study: "Study", address: str, as_json: bool, lines: list[str]) -> None:
    from voxelsight.studies.links import personal_links, public_urls

    urls = public_urls(study.database, study.id, address)
    personal = {link.label: link.url(address) for link in personal_links(study.database, study.id)}
    facts = {
        "id": study.id,
        "title": study.design.title,
        "simulated": study.material.simulated,
        "completion_code": study.design.completion_code,
        "links": urls | {"personal": personal},
    }
    rows = table(["Link", "URL"], [*urls.items(), *personal.items()])
    report(as_json, facts, [*lines, *rows, f"Completion code: {study.design.completion_code}"])


def _report_copy(rows: dict[str, int], where: str, as_json: bool) -> None:
    counts = {f"n_{name}": rows[name] for name in ("studies", "raters", "answers")}
    summary = ", ".join(f"{name[2:]}: {count:,}" for name, count in counts.items())
    report(as_json, counts, [f"Copied {where} ({summary})."])
