"""Picking runs by task, background, method and seed: `when`, `exclude` and `--only`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from q2bench.config import RunKey
from q2bench.errors import InputError, suggest
from q2bench.names import fold


@dataclass(frozen=True)
class Selector:
    """Any value within an axis, on every axis that it names."""

    wanted: Mapping[str, frozenset[str]]

    @classmethod
    def of(cls, values: Mapping[str, Iterable[str]]) -> "Selector":
        return cls({axis: frozenset(map(fold, names)) for axis, names in values.items() if names})

    def admits(self, axis: str, *names: str | int) -> bool:
        """Whether something known by any of `names` passes on this axis."""
        return axis not in self.wanted or any(fold(str(name)) in self.wanted[axis] for name in names)

    def matches(self, key: RunKey) -> bool:
        return all(self.admits(axis, getattr(key, axis)) for axis in self.wanted)

    def refuse_unknown(self, known: Mapping[str, Sequence[str]], where: str) -> None:
        for axis in filter(self.wanted.__contains__, known):
            for name in sorted(self.wanted[axis] - set(map(fold, known[axis]))):
                raise InputError(f"{where}: the suite has no {axis} '{name}'. {suggest(name, known[axis])}")


class Selectors:
    """Many selectors at once. Each is asked about each name once, however many runs have that name."""

    def __init__(self, selectors: Iterable[Selector]) -> None:
        self._selectors = list(selectors)
        self._admitting: dict[tuple[str | int, ...], set[int]] = {}

    def matching(self, **names: tuple[str | int, ...]) -> list[int]:
        """The indices of those that admit, on every axis given, something known by any of its names."""
        for axis, known_as in names.items():
            if (axis, *known_as) not in self._admitting:
                admitting = {index for index, each in enumerate(self._selectors) if each.admits(axis, *known_as)}
                self._admitting[axis, *known_as] = admitting
        return sorted(set.intersection(*(self._admitting[axis, *known_as] for axis, known_as in names.items())))


def from_options(flag: str, options: Iterable[str]) -> Selector:
    values: dict[str, list[str]] = {}
    for text in options:
        axis, _, names = text.partition("=")
        if fold(axis) not in RunKey._fields or not names.strip():
            raise InputError(f"{flag} {text}: write it as KEY=VALUE, where KEY is task, background, method or seed.")
        values.setdefault(fold(axis), []).extend(names.split(","))
    return Selector.of(values)
