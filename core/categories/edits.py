"""Users' overrides of the suggested mapping, kept as a log that can be undone."""

from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import func, select, update
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from voxelsight.core.workspace import Workspace
from voxelsight.core.workspace.database import (
    faults_explained,
    for_writing,
    open_database,
    sqlite_url,
)


class Base(DeclarativeBase):
    pass


class Edit(Base):
    """One category's new class. A ``target`` of None returns it to the suggestion.

    Edits made together, as by an import, share a ``change`` and are undone together.
    """

    __tablename__ = "mapping_edits"

    id: Mapped[int] = mapped_column(primary_key=True)
    scope: Mapped[str] = mapped_column(index=True)
    change: Mapped[int]
    category: Mapped[str]
    target: Mapped[str | None]
    reason: Mapped[str]
    saw_stimulus: Mapped[bool]
    undone: Mapped[bool]
    made: Mapped[datetime]


class Reveal(Base):
    """A category whose test stimulus has been shown. Later edits of it are not blind."""

    __tablename__ = "reveals"

    scope: Mapped[str] = mapped_column(primary_key=True)
    category: Mapped[str] = mapped_column(primary_key=True)


class EditLog:
    """The edits for one generator, which ``scope`` names."""

    def __init__(self, workspace: Workspace, scope: str) -> None:
        url = sqlite_url(workspace.root / "mappings.db")
        self._engine = open_database(url, Path(__file__).with_name("migrations"))
        self._scope = scope

    def history(self) -> list[Edit]:
        """Every edit, oldest first, undone ones included."""
        with Session(self._engine) as session:
            return list(
                session.scalars(select(Edit).filter_by(scope=self._scope).order_by(Edit.id))
            )

    def current(self) -> dict[str, Edit]:
        """The override in force for each category that has one."""
        latest = {edit.category: edit for edit in self.history() if not edit.undone}
        return {category: edit for category, edit in latest.items() if edit.target}

    def revealed(self) -> set[str]:
        with Session(self._engine) as session:
            return set(session.scalars(select(Reveal.category).filter_by(scope=self._scope)))

    def reveal(self, categories: Iterable[str]) -> None:
        with self._writing() as session:
            for category in set(categories):
                session.merge(Reveal(scope=self._scope, category=category))

    def move_to(self, scope: str) -> None:
        """Keep the log under another scope, as when an exemplar folder has moved."""
        with self._writing() as session:
            for table in (Edit, Reveal):
                renaming = update(table).filter_by(scope=self._scope).values(scope=scope)
                session.execute(renaming.prefix_with("OR REPLACE"))
        self._scope = scope

    def record(
        self, targets: Mapping[str, str | None], reason: str, saw_stimulus: Set[str] = frozenset()
    ) -> None:
        """Log one change. It is not blind for the `revealed` categories, nor ``saw_stimulus``."""
        saw_stimulus = self.revealed() | saw_stimulus
        with self._writing() as session:
            change = (session.scalar(select(func.max(Edit.change))) or 0) + 1
            session.add_all(
                Edit(
                    scope=self._scope,
                    change=change,
                    category=category,
                    target=target,
                    reason=reason,
                    saw_stimulus=category in saw_stimulus,
                    undone=False,
                    made=datetime.now(UTC).replace(tzinfo=None),
                )
                for category, target in targets.items()
            )

    def undo(self) -> None:
        """Take back the latest change that still stands."""
        latest = select(func.max(Edit.change)).filter_by(scope=self._scope, undone=False)
        with self._writing() as session:
            undoing = update(Edit).where(Edit.change == latest.scalar_subquery())
            session.execute(undoing.values(undone=True))

    def reset(self) -> None:
        """Return every category to its suggestion, as one change."""
        self.record(dict.fromkeys(self.current()), "reset")

    @contextmanager
    def _writing(self) -> Iterator[Session]:
        with faults_explained(), Session(for_writing(self._engine)) as session, session.begin():
            yield session
