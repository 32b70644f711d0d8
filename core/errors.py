"""Errors that users are meant to read. Each message names the cause and the fix."""

from collections.abc import Iterable, Sequence

from pydantic_core import ValidationError


class VoxelsightError(Exception):
    """Base of the errors that commands and pages show without a traceback."""


class InputError(VoxelsightError, ValueError):
    """A file, folder or setting cannot be used."""


class MissingWeightsError(VoxelsightError):
    """A network's weights are not on this machine."""


class ComputationError(VoxelsightError, ArithmeticError):
    """A computation gave numbers that must not be reported."""


def check_option(what: str, value: str, allowed: Iterable[str]) -> str:
    """Return the allowed spelling of ``value``, whatever its letter case."""
    options = list(allowed)
    if value in options:
        return value
    for option in options:
        if option.casefold() == value.strip().casefold():
            return option
    choice = f"Choose from: {listing(options, most=20)}." if options else "None is available."
    raise InputError(f"There is no {what} {value!r}. {choice}")


def listing(names: Sequence[object], most: int = 5) -> str:
    """Join the first few names, and count the rest."""
    shown = ", ".join(str(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def explain(error: Exception) -> str:
    """Give the one-paragraph message for an error in `EXPECTED_ERRORS`."""
    if isinstance(error, ValidationError):
        return " ".join(
            f"{'.'.join(map(str, fault['loc'])) or error.title}: {fault['msg']}."
            for fault in error.errors()
        )
    if isinstance(error, OSError) and error.strerror:
        place = error.filename or "A file"
        return f"{place}: {error.strerror}. Check the path, its permissions and the free space."
    return str(error)


EXPECTED_ERRORS = (VoxelsightError, ValidationError, OSError)
