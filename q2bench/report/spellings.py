"""What other projects call a score table's columns, and the tasks."""

import re
from collections.abc import Iterable

from q2bench.errors import InputError, suggest
from q2bench.tasks import TASKS

_RETURN = r"(eval|evaluation|test)?(mean|avg|average)?(episode|episodic|ep|total)?(return|reward|score)s?(mean|avg)?"
COLUMNS = {
    "task": re.compile(r"(task|env|environment|game)(name|id)?"),
    "domain": re.compile(r"domain(name)?"),
    "background": re.compile(r"background|distractor|distraction"),
    "method": re.compile(r"(method|agent|alg|algo|algorithm|model)(name)?"),
    "seed": re.compile(r"(random)?seed|(run|trial)(id|index)?"),
    "step": re.compile(r"(num|total|global)?(env|environment|simulator|time)?(step|frame)s?"),
    "return": re.compile(_RETURN),
}


def bare(name: str) -> str:
    """Letters and digits alone, so that `eval/Episode_Reward` is `evalepisodereward`."""
    return re.sub(r"[\W_]+", "", name.casefold())


_TASKS = {bare(task): task for task in TASKS} | {"cupcatch": "ball_in_cup-catch"}


def task_named(text: str) -> str:
    """`dmc_walker_walk`, `Walker Walk` and `dm_control/walker-walk-v0` are `walker-walk`. Others stay as they are."""
    core = re.sub(r"^(dmcontrol|deepmind|dmc|dm)?(.*?)(v\d)?$", r"\2", bare(text))
    return _TASKS.get(core, text)


def chosen_columns(options: Iterable[str]) -> dict[str, str]:
    """From `--column return=score`."""
    chosen = {}
    for text in options:
        role, _, name = (part.strip() for part in text.partition("="))
        if role.lower() not in COLUMNS or not name:
            hint = "" if role.lower() in COLUMNS else f" {suggest(role, COLUMNS)}"
            raise InputError(f"--column {text}: write it as ROLE=COLUMN, such as return=score.{hint}")
        chosen[role.lower()] = name
    return chosen
