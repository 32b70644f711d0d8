"""The unguessable links by which raters enter a study."""

import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from pydantic import TypeAdapter
from sqlalchemy import Connection, Engine, insert, select

from voxelsight.core.errors import InputError, listing
from voxelsight.core.files import natural_order
from voxelsight.studies import schema
from voxelsight.studies.database import reading, writing
from voxelsight.studies.design import MAX_RATERS, Line

PREFIX = "/rate/"
PROLIFIC_QUERY = (
    "?PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
)

Kind = Literal["shared", "local", "pilot", "personal"]


@dataclass(frozen=True)
class Link:
    """A personal link admits one rater; the others admit one to each browser or seat."""

    token: str
    study_id: int
    kind: Kind
    label: str | None

    def url(self, address: str = "") -> str:
        """The link under the server's public ``address``; with none, its path."""
        return f"{address.strip().rstrip('/')}{PREFIX}{self.token}"


def check_address(address: str) -> str:
    """Refuse what cannot be the public address of the rater server."""
    fault = InputError(f"{address!r} is not a server address. Write it as https://lab.example.org")
    try:
        parts = urlsplit(address.strip())
    except ValueError as error:
        raise fault from error
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment:
        raise fault
    return address


def new_token() -> str:
    return secrets.token_urlsafe(18)


def add_standing_links(connection: Connection, study_id: int) -> None:
    rows = [
        {"token": new_token(), "study_id": study_id, "kind": kind}
        for kind in ("shared", "local", "pilot")
    ]
    connection.execute(insert(schema.links), rows)


def add_personal_links(database: Engine, study_id: int, labels: Sequence[str]) -> None:
    """Make one link for each label, such as a participant code."""
    if not 1 <= len(labels) <= MAX_RATERS:
        raise InputError(f"Give 1 to {MAX_RATERS:,} labels for personal links, not {len(labels)}.")
    new = TypeAdapter(list[Line]).validate_python(labels)
    existing = [link.label for link in personal_links(database, study_id)]
    if repeated := [label for label, count in Counter(existing + new).items() if count > 1]:
        raise InputError(f"Each personal link needs its own label. Change {listing(repeated)}.")
    rows = [
        {"token": new_token(), "study_id": study_id, "kind": "personal", "label": label}
        for label in new
    ]
    with writing(database) as connection:
        connection.execute(insert(schema.links), rows)


def standing_link(database: Engine, study_id: int, kind: Kind) -> Link:
    return _find(database, study_id=study_id, kind=kind)[0]


def public_urls(database: Engine, study_id: int, address: str) -> dict[str, str]:
    """The shared link, the same in the form that Prolific fills in, and the pilot link."""
    shared = standing_link(database, study_id, "shared").url(address)
    pilot = standing_link(database, study_id, "pilot").url(address)
    return {"shared": shared, "prolific": shared + PROLIFIC_QUERY, "pilot": pilot}


def personal_links(database: Engine, study_id: int) -> list[Link]:
    found = _find(database, study_id=study_id, kind="personal")
    return sorted(found, key=lambda link: natural_order(str(link.label)))


def find_link(database: Engine, token: str) -> Link | None:
    return next(iter(_find(database, token=token)), None)


def _find(database: Engine, **wanted: object) -> list[Link]:
    with reading(database) as connection:
        rows = connection.execute(select(schema.links).filter_by(**wanted)).mappings()
        return [Link(**row) for row in rows]
