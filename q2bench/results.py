"""The results folder, and `run.h5`: the record of one run."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import compress
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from q2bench.config import RunKey, dotted
from q2bench.errors import InputError
from q2bench.files import written_aside

FORMAT_VERSION = 1
# In a run's folder:
RECORD, AGENT, LOG, CHECKPOINT, TENSORBOARD = "run.h5", "agent.pt", "log.txt", "checkpoint", "tensorboard"
# In a suite's folder:
PLAN = "plan.json"


class Status(StrEnum):
    RUNNING = "running"
    INTERRUPTED = "interrupted"
    FINISHED = "finished"
    DIVERGED = "diverged"
    FAILED = "failed"


class DamagedRecordError(InputError):
    """A `run.h5` that cannot be read."""


@dataclass
class Evaluations:
    step: list[int] = field(default_factory=list)
    returns: list[list[float]] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def add(self, step: int, returns: list[float], seconds: float) -> None:
        self.step.append(step)
        self.returns.append(returns)
        self.seconds.append(seconds)


@dataclass
class Series:
    step: list[int] = field(default_factory=list)
    value: list[float] = field(default_factory=list)


@dataclass
class Record:
    key: RunKey
    config: dict[str, Any]
    identity: dict[str, Any]
    status: Status = Status.RUNNING
    step: int = 0
    """How far the run has come, in simulator steps."""
    provenance: list[dict[str, Any]] = field(default_factory=list)
    eval: Evaluations = field(default_factory=Evaluations)
    eval_on: dict[str, Evaluations] = field(default_factory=dict)
    train: dict[str, Series] = field(default_factory=dict)

    def log(self, name: str, step: int, value: float) -> None:
        series = self.train.setdefault(name, Series())
        series.step.append(step)
        series.value.append(value)

    def keep(self, is_evaluated: Callable[[int], bool], up_to: int) -> None:
        """Forget all after the step `up_to`, and evaluations at steps that `is_evaluated` denies."""
        groups: list[Evaluations | Series] = [self.eval, *self.eval_on.values(), *self.train.values()]
        for columns in groups:
            kept = [step <= up_to and (isinstance(columns, Series) or is_evaluated(step)) for step in columns.step]
            for values in vars(columns).values():
                values[:] = compress(values, kept)
        self.step = up_to

    def differences(self, identity: dict[str, Any], config: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
        """Where another run's identity differs from this one's: key to (this value, that value)."""
        mine, theirs = dotted(self.config) | self.identity, dotted(config) | identity
        return {
            key: (mine.get(key, "its default"), theirs.get(key, "its default"))
            for key in sorted(self.identity | identity)
            if key not in self.identity or key not in identity or self.identity[key] != identity[key]
        }


def write_record(record: Record, path: Path) -> None:
    # The newer layout checksums its metadata. No lock is needed on a private draft, and clusters may have none.
    with written_aside(path) as draft, h5py.File(draft, "w", libver=("v110", "v110"), locking=False) as file:
        file.attrs.update(format_version=FORMAT_VERSION, status=str(record.status), step=record.step)
        file.attrs.update(record.key._asdict())
        for name in ("config", "identity", "provenance"):
            file.attrs[name] = json.dumps(getattr(record, name))
        groups: dict[str, Evaluations | Series] = {"eval": record.eval}
        groups |= {f"eval_on/{name}": evaluations for name, evaluations in record.eval_on.items()}
        groups |= {f"train/{name}": series for name, series in record.train.items()}
        for group, columns in groups.items():
            for column, values in vars(columns).items():
                data = np.array(values, np.int64 if column == "step" else np.float64)
                file.create_dataset(f"{group}/{column}", data=data, fletcher32=bool(values))


def read_record(path: Path, with_training: bool = False) -> Record:
    """Read a `run.h5`. The training scalars are most of it, and are read only on request."""

    def columns(group: h5py.Group) -> dict[str, Any]:
        return {name: dataset[()].tolist() for name, dataset in group.items()}

    try:
        with h5py.File(path, "r", locking=False) as file:
            attrs = dict(file.attrs)
            if attrs["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path}: a newer Q2Bench wrote this record. Upgrade Q2Bench to read it.")
            return Record(
                key=RunKey(attrs["task"], attrs["background"], attrs["method"], int(attrs["seed"])),
                config=json.loads(attrs["config"]),
                identity=json.loads(attrs["identity"]),
                status=Status(attrs["status"]),
                step=int(attrs["step"]),
                provenance=json.loads(attrs["provenance"]),
                eval=Evaluations(**columns(file["eval"])),
                eval_on={name: Evaluations(**columns(group)) for name, group in file.get("eval_on", {}).items()},
                train={n: Series(**columns(g)) for n, g in file.get("train", {}).items()} if with_training else {},
            )
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise DamagedRecordError(f"{path} is damaged: {error}") from error


def write_plan(suite_folder: Path, keys: Iterable[RunKey]) -> None:
    """List the suite's runs, so that a report can name those that have not started."""
    with written_aside(suite_folder / PLAN) as draft:
        draft.write_text(json.dumps({"format_version": FORMAT_VERSION, "runs": list(keys)}), encoding="utf-8")


def read_plan(suite_folder: Path) -> list[RunKey]:
    path = suite_folder / PLAN
    try:
        return [RunKey(*key) for key in json.loads(path.read_bytes())["runs"]] if path.exists() else []
    except (KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it: `q2bench run` writes it anew.") from error
