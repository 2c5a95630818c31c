"""The options by which `report`, `evaluate` and `embed` choose runs and name methods."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Option

from q2bench.errors import InputError, suggest
from q2bench.names import fold

if TYPE_CHECKING:
    from q2bench.config import RunKey

Only = Annotated[
    list[str] | None, Option(metavar="KEY=VALUE", help="Keep a task, background, method or seed. Repeatable.")
]
Exclude = Annotated[
    list[str] | None, Option(metavar="KEY=VALUE", help="Leave out a task, background, method or seed. Repeatable.")
]
AllRuns = Annotated[bool, Option("--all-runs", help="Take in the runs that the suite no longer has, or has otherwise.")]
Labels = Annotated[
    list[str] | None, Option(metavar="METHOD=TEXT", help="Show a method under another name. Repeatable.")
]


def selected(keys: Sequence["RunKey"], only: list[str] | None, exclude: list[str] | None) -> Callable[["RunKey"], bool]:
    """The test that `--only` and `--exclude` make. A name that none of `keys` has is refused."""
    from q2bench.config import RunKey
    from q2bench.suite.selection import from_options

    known = {axis: list(dict.fromkeys(str(getattr(key, axis)) for key in keys)) for axis in RunKey._fields}
    kept, dropped = from_options("--only", only or []), [from_options("--exclude", [text]) for text in exclude or []]
    kept.refuse_unknown(known, "--only")
    for selector in dropped:
        selector.refuse_unknown(known, "--exclude")
    return lambda key: kept.matches(key) and not any(selector.matches(key) for selector in dropped)


def method_named(text: str, methods: Sequence[str], option: str) -> str:
    if found := _spelled(text, methods):
        return found
    raise InputError(f"{option} {text}: the chosen runs have no such method. {suggest(text, methods)}")


def labels_from(options: Sequence[str], methods: Sequence[str]) -> dict[str, str]:
    from q2bench.report.escaping import one_line

    labels = {method: method for method in methods}
    for text in options:
        # A method's name may hold an equals sign, and so may its label.
        splits = [(text[:at], one_line(text[at + 1 :])) for at, letter in enumerate(text) if letter == "="]
        name, label = next((s for s in reversed(splits) if _spelled(s[0], methods)), splits[0] if splits else ("", ""))
        if not label:
            raise InputError(f"--label {text}: write it as METHOD=TEXT, such as mine=Ours.")
        labels[method_named(name, methods, "--label")] = label
    owners: dict[str, str] = {}
    for method, label in labels.items():
        if owners.setdefault(label, method) != method:
            raise InputError(f"--label: {owners[label]} and {method} would both be '{label}'. Give each its own label.")
    return labels


def _spelled(text: str, methods: Sequence[str]) -> str | None:
    return text if text in methods else next((method for method in methods if fold(method) == fold(text)), None)
