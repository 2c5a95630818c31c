"""Scoring a saved agent on a background, into its record."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from q2bench.analysis.agents import load_agent
from q2bench.analysis.film import Film
from q2bench.analysis.saved import SavedRun, Scenery
from q2bench.config import Background
from q2bench.results import RECORD, Evaluations, read_record, write_record
from q2bench.training.evaluation import Evaluator


class Outcome(StrEnum):
    SCORED = "scored"
    KEPT = "scored before"
    BUSY = "in use by another command"


@dataclass(frozen=True)
class Evaluation:
    outcome: Outcome
    returns: list[float] | None = None
    video: Path | None = None


@dataclass(frozen=True)
class Examiner:
    scenery: Scenery
    video: bool
    overwrite: bool
    """Whether to replace a score that the record has already."""

    def evaluate(self, run: SavedRun, background: Background, confirm_claim: Callable[[], None]) -> Evaluation:
        """Play the run's own evaluation episodes. The caller holds the run's claim."""
        # Another command may have trained it on, replaced it or scored it since it was found.
        path = run.folder / RECORD
        now = replace(run, record=read_record(path, with_training=True)) if path.exists() else None
        if not (now and now.has_agent and now.record.identity == run.record.identity):
            return Evaluation(Outcome.BUSY)
        record = now.record
        scores = record.eval_on.setdefault(background.name, Evaluations())
        keep = record.step in scores.step and not self.overwrite
        # On its own background, a run is played to check it.
        if keep and not self.video and background.name != run.key.background:
            return Evaluation(Outcome.KEPT, scores.returns[-1])

        with Evaluator(now.spec, background, self.scenery.clip_sets) as evaluator:
            film = Film(now.spec, evaluator.envs[0]) if self.video else None
            agent = load_agent(now, evaluator.envs[0])
            returns = evaluator.score(agent, film.watch) if film else evaluator.score(agent)
        confirm_claim()
        if not keep:
            if record.step in scores.step:
                for column in vars(scores).values():
                    column.pop()
            scores.add(record.step, returns, record.eval.seconds[-1])
            for start in record.provenance[-1:]:
                start.setdefault("evaluated_on", {})[background.name] = self.scenery.identity(background)
            write_record(record, path)
        filmed = run.folder / f"video-{background.name.replace(':', '-')}.mp4"
        if film:
            film.save(filmed)
        return Evaluation(Outcome.KEPT if keep else Outcome.SCORED, returns, filmed if film else None)
