"""Tables with a column for each run: `seed 0`, or `sac-seed0 - eval/return` as Weights & Biases exports them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from q2bench.errors import InputError
from q2bench.report.reading.score_files import aliases
from q2bench.report.reading.score_files.aliases import LAST_NUMBER, SEED_IN_NAME, bare, columns_by_role
from q2bench.report.reading.score_files.layout import Layout
from q2bench.report.reading.score_files.options import Reading

BOUNDS = ("__MIN", "__MAX")
"""Weights & Biases puts these beside every column, for the band around a group's mean."""
_BETWEEN = " - "
_COINED_NAME = re.compile(r"[a-z]+-[a-z]+-(\d+)")
"""What Weights & Biases calls a run that was given no name."""
_BESIDE_RUNS = re.compile(r"unnamed\d+|index|episodes?|epoch|iteration|hours?|(wall|total|run)?time(stamp)?")


@dataclass
class RunColumns:
    name: str
    metrics: dict[str, int] = field(default_factory=dict)
    """Each of its columns, by what the column holds."""

    @property
    def is_group(self) -> bool:
        return ": " in self.name or self.name == "Grouped runs"


def run_columns(header: Sequence[str], reading: Reading) -> list[RunColumns]:
    """None in a table that has a row for each evaluation of each run."""
    roles = columns_by_role(header, reading.columns)
    if "seed" in roles and "return" in roles:
        return []
    if exported := _exported(header, reading):
        return exported
    taken = {index for indices in roles.values() for index in indices}
    free = {index: name for index, name in enumerate(header) if name and index not in taken and _may_be_a_run(name)}
    if reading.run_names and "return" not in roles:
        runs = [index for index, name in free.items() if reading.run_names.names_in(name.split("/")) is not None]
    else:
        runs = [index for index, name in free.items() if SEED_IN_NAME.search(name)]
    # Beside `return_seed0`, `length_seed0` is no run.
    if not reading.run_names:
        runs = [index for index in runs if _names_the_return(header[index])] or runs
    if not runs and "step" in roles and "return" not in roles:
        numbered = {index: LAST_NUMBER.sub("", name) for index, name in free.items() if LAST_NUMBER.search(name)}
        all_in_series = len(numbered) == len(free) and 1 not in Counter(numbered.values()).values()
        runs = [index for index, rest in numbered.items() if all_in_series or not _method_in(rest)]
    if "seed" in roles or ("return" in roles and len(runs) < 2 and not is_one_chosen(header, reading)):
        return []
    return [RunColumns(header[index], {"return": index}) for index in runs]


def is_one_chosen(header: Sequence[str], reading: Reading) -> bool:
    """Whether `--column return=` names a whole column, which is then the only one to be read."""
    return "return" in reading.columns and bool(aliases.columns_called(reading.columns["return"], header))


def names_of(runs: Sequence[RunColumns], pattern: Layout | None) -> list[dict[str, str]]:
    """Each run's seed, and its task and its method where its name holds them."""
    texts = [run.name for run in runs]
    if pattern:
        given = [pattern.names_in(text.split("/")) for text in texts]
        if None in given:
            raise InputError(f"--run-names {pattern.text} does not fit the run '{texts[given.index(None)]}'.")
        return _numbered([names or {} for names in given])
    found = [_parsed(text) for text in texts]
    methods, seeds = {names.get("method") for names in found}, [names.get("seed") for names in found]
    if None not in seeds and (len(methods) < len(runs) or len(runs) == 1 or all(map(SEED_IN_NAME.search, texts))):
        # Where every run has a seed and a method of its own, its name holds something else too, such as a date.
        if len(methods) < len(runs) or len(set(seeds)) == 1:
            return found
    elif not any(seeds) and (len(runs) == 1 or len(set(texts)) < len(runs) or all(run.is_group for run in runs)):
        return _numbered(found)
    if _are_coined(runs):
        return [{"seed": text} for text in texts]
    raise InputError(
        f"the names of its runs, such as '{texts[0]}' and '{texts[-1]}', do not show which are seeds of one method. "
        'If all are, add --run-names "{seed}". Or say where a name holds what, as in --run-names "{method}_{seed}_{}".'
    )


def doubt_about(runs: Sequence[RunColumns], names: Sequence[dict[str, str]]) -> str | None:
    """What `names_of` took for granted. The 3 of `drq-lr-3` may be a setting."""
    if _are_coined(runs):
        return "the runs are taken for seeds of one method"
    for run, found in zip(runs, names, strict=True):
        if "method" in found and LAST_NUMBER.search(run.name) and not SEED_IN_NAME.search(run.name):
            return f"'{run.name}' is taken for seed {found['seed']} of {found['method']}, and the others likewise"
    return None


def _are_coined(runs: Sequence[RunColumns]) -> bool:
    matches = [match for run in runs if (match := _COINED_NAME.fullmatch(run.name))]
    numbers, words = {match[1] for match in matches}, {match[0][: match.start(1)] for match in matches}
    return len(numbers) == len(words) == len(runs) > 1 and not any(SEED_IN_NAME.search(run.name) for run in runs)


def _exported(header: Sequence[str], reading: Reading) -> list[RunColumns]:
    runs: dict[tuple[str, int], RunColumns] = {}
    # Runs may share a name.
    seen: Counter[str] = Counter()
    for index, text in enumerate(header):
        name, between, metric = text.rpartition(_BETWEEN)
        if between:
            runs.setdefault((name, seen[text]), RunColumns(name)).metrics[metric] = index
            seen[text] += 1
    metrics = list({metric for run in runs.values() for metric in run.metrics})
    has_bounds = any(metric.endswith(BOUNDS) for metric in metrics)
    has_returns = ["return" in columns_by_role(names, reading.columns) for names in (metrics, header)]
    return list(runs.values()) if has_bounds or has_returns == [True, False] else []


def _may_be_a_run(name: str) -> bool:
    last_word = re.split(r"[\W_]+", name.casefold().rstrip(")]"))[-1]
    return not aliases.SUMMARY.fullmatch(last_word) and not _BESIDE_RUNS.fullmatch(bare(name))


def _names_the_return(name: str) -> bool:
    return bool(aliases.COLUMNS["return"].fullmatch(bare(SEED_IN_NAME.sub("", name))))


def _parsed(text: str) -> dict[str, str]:
    names = {}
    if task := aliases.TASK_IN_NAME.search(text):
        names["task"], text = task[0], _without(task)
    if seed := SEED_IN_NAME.search(text) or LAST_NUMBER.search(text):
        names["seed"], text = seed[1], _without(seed)
    return names | ({"method": method} if (method := _method_in(text)) else {})


def _without(match: re.Match) -> str:
    before, after = match.string[: match.start()], match.string[match.end() :]
    return before.rstrip(" _-/:,([") + after.removeprefix(")").removeprefix("]")


def _method_in(rest: str) -> str:
    return "" if not bare(rest) or aliases.COLUMNS["return"].fullmatch(bare(rest)) else rest.strip(" _-/:,")


def _numbered(runs: list[dict[str, str]]) -> list[dict[str, str]]:
    """Those with no seed count from 0, among the runs that have the same names."""
    counts: dict[tuple, int] = defaultdict(int)
    for names in runs:
        if "seed" not in names:
            cell = tuple(sorted(names.items()))
            names["seed"] = str(counts[cell])
            counts[cell] += 1
    return runs
