"""What the rater routes do, apart from HTTP: caches, limits and the one writer."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import cached_property
from http import HTTPStatus
from typing import Any, TypeVar

from cachetools import LRUCache
from sqlalchemy import Engine

from voxelsight.core.workspace import Workspace
from voxelsight.studies import enrolment
from voxelsight.studies.answers import Parcel, Receipt, check_answers, own_trial, store_parcels
from voxelsight.studies.catalogue import load_study, read_png
from voxelsight.studies.database import open_studies
from voxelsight.studies.enrolment import Sheet
from voxelsight.studies.links import Link, find_link
from voxelsight.studies.messages import (
    TOKEN_PATTERN,
    Arrival,
    Consent,
    Delivery,
    Refusal,
    unknown_rater,
)
from voxelsight.studies.payloads import describe_completion, describe_session, describe_study
from voxelsight.studies.throttle import Rate, Throttle

DELIVERIES_PER_RATER = Rate(burst=100, per_second=20)
PICTURES_PER_RATER = Rate(burst=1_000, per_second=100)
ARRIVALS_PER_LINK = Rate(burst=1_500, per_second=30)
JOINS_PER_LINK = Rate(burst=500, per_second=2)
UNKNOWN_TOKENS = Rate(burst=50, per_second=5)
_CACHED_TRIALS = 200_000
_CACHED_PNG_BYTES = 256_000_000

Value = TypeVar("Value")


@dataclass
class Session:
    """A rater whom this process has heard from. Another process may have stored more answers."""

    sheet: Sheet
    n_answers: int = 0
    deliveries: Throttle = field(default_factory=lambda: Throttle(DELIVERIES_PER_RATER))
    pictures: Throttle = field(default_factory=lambda: Throttle(PICTURES_PER_RATER))


@dataclass
class Door:
    link: Link
    arrivals: Throttle = field(default_factory=lambda: Throttle(ARRIVALS_PER_LINK))
    joins: Throttle = field(default_factory=lambda: Throttle(JOINS_PER_LINK))


class RaterService:
    """Serves raters from one event loop. The database alone holds what must not be lost."""

    def __init__(self, workspace: Workspace | None) -> None:
        self._workspace = workspace
        self._readers = ThreadPoolExecutor(2, "study-reader")
        self._writer = ThreadPoolExecutor(1, "study-writer")
        self._sessions: LRUCache[str, Session] = LRUCache(
            _CACHED_TRIALS, lambda session: len(session.sheet.trials)
        )
        self._doors: LRUCache[str, Door] = LRUCache(10_000)
        self._pngs: LRUCache[str, bytes] = LRUCache(_CACHED_PNG_BYTES, len)
        self._strangers = Throttle(UNKNOWN_TOKENS)
        self._enrolling = asyncio.Lock()  # so that answers wait behind one enrolment at most
        self._waiting: list[tuple[Parcel, asyncio.Future[Receipt]]] = []
        self._storing: asyncio.Task[None] | None = None

    async def door(self, token: str) -> Door:
        """The link with this token, as it is now."""
        if token in self._doors:
            self._doors[token].arrivals.admit()
        link = await self._look_up(find_link, token)
        if link is None:
            self._strangers.admit()
            raise Refusal(
                HTTPStatus.NOT_FOUND,
                "This link leads to no study. Check that you copied all of it, or ask for another.",
            )
        return self._doors.setdefault(token, Door(link))

    async def session(self, token: str) -> Session:
        if token in self._sessions:
            return self._sessions[token]
        sheet = await self._look_up(enrolment.read_sheet, token)
        if sheet is None:
            self._strangers.admit()
            raise unknown_rater()
        return self._sessions.setdefault(token, Session(sheet))

    async def arrive(self, arrival: Arrival) -> dict[str, Any]:
        link = (await self.door(arrival.link)).link
        study = await self._read(lambda: load_study(self._database, link.study_id))
        token = await self._read(lambda: enrolment.find_rater(study, link, arrival))
        return {
            "study": describe_study(study, link),
            "session": token and await self._resume(token),
        }

    async def join(self, consent: Consent) -> dict[str, Any]:
        door = await self.door(consent.link)
        door.joins.admit()
        study = await self._read(lambda: load_study(self._database, door.link.study_id))
        async with self._enrolling:
            token = await self._write(lambda: enrolment.enrol(study, door.link, consent))
        return await self._resume(token)

    async def picture(self, session: Session, trial_id: int, position: int) -> bytes:
        """A trial's picture, once the tasks before its own are answered."""
        session.pictures.admit()
        trial = own_trial(session.sheet, trial_id)
        if position >= len(trial.pictures):
            raise Refusal(HTTPStatus.NOT_FOUND, "This trial has no such picture. Reload the page.")
        needed = session.sheet.task_starts[trial.task]
        if session.n_answers < needed and await self._refresh(session) < needed:
            raise Refusal(HTTPStatus.CONFLICT, "Finish the earlier part of the study first.")
        digest = trial.pictures[position]
        if digest not in self._pngs:
            self._pngs[digest] = await self._read(lambda: read_png(self._database, digest))
        return self._pngs[digest]

    async def deliver(self, session: Session, delivery: Delivery) -> dict[str, Any]:
        """Return only once the answers are on disk."""
        parcel = check_answers(session.sheet, delivery.answers)
        stored: asyncio.Future[Receipt] = asyncio.get_running_loop().create_future()
        self._waiting.append((parcel, stored))
        if self._storing is None or self._storing.done():
            self._storing = asyncio.create_task(self._store_waiting())
        receipt = await asyncio.shield(stored)
        session.n_answers = max(session.n_answers, receipt.n_answers)
        completion = describe_completion(session.sheet, receipt.n_answers)
        return asdict(receipt) | {"completion": completion}

    async def withdraw(self, session: Session) -> None:
        await self._write(lambda: enrolment.withdraw(session.sheet))
        self._sessions.pop(session.sheet.token, None)

    async def _store_waiting(self) -> None:
        while self._waiting:
            parcels, futures = zip(*self._waiting, strict=True)
            self._waiting.clear()
            storing = asyncio.get_running_loop().run_in_executor(
                self._writer, store_parcels, self._database, parcels
            )
            await asyncio.wait([storing])
            fault = storing.exception()
            outcomes = [fault] * len(futures) if fault else storing.result()
            for future, outcome in zip(futures, outcomes, strict=True):
                if isinstance(outcome, Receipt):
                    future.set_result(outcome)
                else:
                    future.set_exception(outcome)

    async def _resume(self, token: str) -> dict[str, Any]:
        session = await self.session(token)
        return describe_session(session.sheet, await self._refresh(session))

    async def _refresh(self, session: Session) -> int:
        n_answers = await self._read(lambda: enrolment.count_answers(session.sheet))
        if n_answers is None:
            raise unknown_rater()
        session.n_answers = n_answers
        return n_answers

    async def _look_up(
        self, find: Callable[[Engine, str], Value | None], token: str
    ) -> Value | None:
        if not re.fullmatch(TOKEN_PATTERN, token):
            return None
        return await self._read(lambda: find(self._database, token))

    async def _read(self, work: Callable[[], Value]) -> Value:
        return await asyncio.get_running_loop().run_in_executor(self._readers, work)

    async def _write(self, work: Callable[[], Value]) -> Value:
        return await asyncio.get_running_loop().run_in_executor(self._writer, work)

    @cached_property
    def _database(self) -> Engine:
        return open_studies(self._workspace or Workspace())
