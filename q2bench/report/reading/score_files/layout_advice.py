"""Noticing a folder that has a file for each run, and suggesting its layout."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from q2bench.report.reading.score_files import aliases
from q2bench.report.reading.score_files.aliases import ANY_TASK_IN_NAME, LAST_NUMBER, SEED_IN_NAME, TASK_IN_NAME
from q2bench.report.reading.score_files.layout import MAX_FIELDS_IN_A_NAME, Layout
from q2bench.report.reading.score_files.runs import LoggedRun, Source

ONE_FILE_A_RUN = "This looks like a folder with a file for each run."
FILES_TRIED = 500
_LOG = re.compile(r"(eval(uations?)?|test|train(ing)?|progress|monitor|metrics|scores|results|logs?|events)", re.I)
_TRAINING_LOG = re.compile(r"train(ing)?|(\d+\.)?monitor", re.IGNORECASE)
_BEST_FIRST = (r"^eval.*\.(csv|npz)", r"^eval\.log", r"eval|test", r"score|result", r"progress|metrics", r"tfevents")
_WORDS = re.compile(r"(?<![^\W_])[^\W\d_](?:.*[^\W\d_]\d*)?(?![^\W_])")
"""From a name's first word to its last, without the dates and numbers around them."""


def is_misnamed(source: Source, runs: Sequence[LoggedRun]) -> bool:
    """Whether to take the file's name for the task and its folder for the method would be plainly wrong."""
    given = {role for run in runs for role in run.names}
    stem, folder = source.defaults["task"], source.defaults["method"]
    no_task = "task" not in given and not aliases.is_known_task(stem)
    if no_task and _TRAINING_LOG.fullmatch(stem):
        return True
    by_folder, seeds = "method" not in given, {run.names.get("seed") for run in runs}
    if by_folder and no_task and ANY_TASK_IN_NAME.search(folder):
        return True
    if by_folder and len(seeds) <= 1 and SEED_IN_NAME.search(folder):
        return True
    if "seed" in given:
        return by_folder and no_task and seeds == {folder}
    if by_folder and (folder.isdecimal() or (_LOG.fullmatch(stem) and LAST_NUMBER.search(folder))):
        return True
    in_a_tasks_folder = _LOG.fullmatch(stem) and any(map(ANY_TASK_IN_NAME.search, source.path.parts[-4:-1]))
    numbered = SEED_IN_NAME.search(stem) or LAST_NUMBER.search(stem)
    return no_task and bool(numbered or in_a_tasks_folder or stem == "events")


def advice(files: Sequence[Path]) -> str:
    """A sentence with the layout that seems to fit best, and with what it makes of a file."""
    ranks = {file: _rank(file) for file in files}
    best = min(ranks.values())
    files = [file for file in files if ranks[file] == best]
    root = Path(os.path.commonpath([file.parent for file in files]))
    files = files[:: len(files) // FILES_TRIED + 1]
    sample = files[0]
    # The folders that all share may hold the task, with the method below it or above it.
    above = next((n + 1 for n in (3, 2, 1) if any(map(ANY_TASK_IN_NAME.search, root.parts[-n:][:1]))), 1)
    parts = [re.sub(r"[{}]", "_", part) for part in sample.parts[max(len(root.parts) - above, 1) :]]

    def merit(layout: Layout) -> tuple[int, int, int]:
        found = [names for file in files if (names := layout.names_in(file.parts)) is not None]
        runs, methods = {tuple(sorted(names.items())) for names in found}, {names.get("method") for names in found}
        # Of two numbers that tell the runs apart, the longer is a date or a job's.
        digits = max((len(names.get("seed", "0" * 5)) for names in found), default=0)
        methods_have_seeds = len(methods) < len(runs) or "{seed}" not in layout.text
        return len(runs), len(methods) if methods_have_seeds else 0, -max(digits, 4)

    layouts = [Layout(text) for text in _candidates(parts, len({file.name for file in files}) == 1)]
    layout = max(layouts, key=merit, default=None)
    if not layout or not (names := layout.names_in(sample.parts)):
        return 'Say where a path holds the names, as in --layout "{method}/{}_{task}_{seed}/eval.csv".'
    reading = ", ".join(
        f"{role} {aliases.task_named(names[role])}" for role in ("method", "task", "seed") if role in names
    )
    shown = "/".join(sample.parts[-len(layout.parts) :])
    return f'Say where a path holds the names, as in --layout "{layout.text}", which reads {shown} as {reading}.'


def is_training_log(file: Path) -> bool:
    return bool(_TRAINING_LOG.fullmatch(file.stem))


def _rank(file: Path) -> int:
    if is_training_log(file):
        return len(_BEST_FIRST) + 2
    ranks = (rank for rank, pattern in enumerate(_BEST_FIRST) if re.search(pattern, file.name, re.IGNORECASE))
    return next(ranks, len(_BEST_FIRST) + (".json" in file.name))


def _candidates(parts: list[str], one_name: bool) -> Iterator[str]:
    """With the task and the seed marked, each stretch of words that is left may be the method, the deepest first."""
    *folders, name = parts
    if "tfevents" in name:
        path, ending = "/".join(folders), "/{}tfevents{}"
    elif one_name and not TASK_IN_NAME.search(name):
        path, ending = "/".join(folders), f"/{name}"
    else:
        stem, *suffix = re.split(r"(\.[a-z]+(?:\.gz)?)$", name, flags=re.IGNORECASE)
        path, ending = "/".join([*folders, stem]), "".join(suffix)
    path = (TASK_IN_NAME if TASK_IN_NAME.search(path) else ANY_TASK_IN_NAME).sub("{task}", path)
    # Hydra names a folder by its settings: `task=walker_walk,seed=1`.
    if "=" in path:
        yield from _by_settings(path, ending)
    seeds = [*SEED_IN_NAME.finditer(path)] or [*re.finditer(r"(?<![^/_ -])(\d{1,9})(?![^/_ -])", path)]
    # A last number may belong to the logger, as in SAC_1, and not be the seed.
    for seed in [*reversed(seeds), None]:
        marked = f"{path[: seed.start(1)]}{{seed}}{path[seed.end(1) :]}" if seed else path
        pieces = re.split(r"([_ -]*(?:\{task\}|(?:(?<![a-z])(?:seed|run|trial|try|s)[_=-]?)?\{seed\})[_ -]*|/)", marked)
        for at in reversed(range(0, len(pieces), 2)):
            if words := _WORDS.search(pieces[at]):
                before, after = pieces[at][: words.start()], pieces[at][words.end() :]
                method = f"{'{}' + before[-1] if before else ''}{{method}}{after[0] + '{}' if after else ''}"
                text = "".join(method if n == at else p if n % 2 or not p else "{}" for n, p in enumerate(pieces))
                text = re.sub(r"^(\{\}/)+", "", text) + ending
                if "}{" not in text and all(part.count("{") <= MAX_FIELDS_IN_A_NAME for part in text.split("/")):
                    yield text


def _by_settings(path: str, ending: str) -> Iterator[str]:
    *folders, name = re.split(r"/(?=[^/]*=)", path, maxsplit=1)
    name = re.sub(r"^\d[\d_.-]*_", "{}_", name)
    name = re.sub(r"(?<![a-z.])seed=\d+", "seed={seed}", name)
    name, named = re.subn(r"(?<![a-z.])(agent|method|algo?|model)=[^,/]+", r"\1={method}", name, count=1)
    above = re.sub(r"/[\d_.-]+(?=/|$)", "/{}", "/".join(folders)).split("/")
    last = max((at for at, folder in enumerate(above) if folder != "{}"), default=0)
    text = "/".join([name] if named or not folders else ["{method}", *above[last + 1 :], name]) + ending
    if "}{" not in text:
        yield text
