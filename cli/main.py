"""The ``voxelsight`` command."""

import atexit
import gc
import os
import sys

import typer

from voxelsight.cli import classify, dashboard, decoding, meg, pictures, study
from voxelsight.cli.common import say
from voxelsight.core.threads import COOPERATIVE_THREADS

app = typer.Typer(
    help="Decode what a person saw, enhance the reconstruction, and test the gain.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command("app")(dashboard.serve)
app.command()(dashboard.demo)
app.command()(decoding.inspect)
app.command()(decoding.decode)
app.command()(decoding.sweep)
app.command("map")(decoding.map_categories)
app.command()(pictures.reconstruct)
app.command()(pictures.enhance)
app.command()(pictures.evaluate)
app.command("report")(pictures.write_report)
app.command()(classify.classify)
app.command()(meg.meg)
app.add_typer(study.app, name="study")
app.command()(study.collect)


def main() -> None:
    for name, value in COOPERATIVE_THREADS.items():
        os.environ.setdefault(name, value)
    atexit.register(gc.freeze)  # collecting torch's modules at exit takes over a second
    try:
        app()
    except Exception as error:
        from voxelsight.core.errors import EXPECTED_ERRORS, explain

        if not isinstance(error, EXPECTED_ERRORS):
            raise
        say(f"Error: {explain(error)}")
        sys.exit(1)
