"""Named implementations of one stage of the pipeline."""

from functools import cache
from importlib.metadata import EntryPoints, entry_points
from typing import Generic, TypeVar, cast

from voxelsight.core.errors import check_option

Factory = TypeVar("Factory")


class Registry(Generic[Factory]):
    """The built-in factories of a stage, plus those registered or installed by users.

    Parameters
    ----------
    stage : str
        Installed packages add to the stage through the entry point group
        ``voxelsight.<stage>s``, which also reaches the dashboard and its jobs.
    factories : dict
        The built-in factories by name.
    """

    def __init__(self, stage: str, factories: dict[str, Factory]) -> None:
        self._stage = stage
        self._factories = factories

    def register(self, name: str, factory: Factory) -> None:
        """Add a factory for the rest of this process."""
        self._factories[name] = factory

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._factories, *sorted(_installed(self._stage).names)]))

    def get(self, name: str) -> Factory:
        if name in self._factories:
            return self._factories[name]
        name = check_option(self._stage, name, self.names())
        return self._factories.get(name) or cast(Factory, _installed(self._stage)[name].load())


@cache
def _installed(stage: str) -> EntryPoints:
    return entry_points(group=f"voxelsight.{stage}s")
