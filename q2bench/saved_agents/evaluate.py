"""Scoring a saved agent on a background, into its record."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from q2bench.results import RECORD, read_record, write_record
from q2bench.saved_agents.evaluate_plan import Scoring
from q2bench.saved_agents.finished_runs import Scenery
from q2bench.saved_agents.loading import load_agent
from q2bench.saved_agents.video import Film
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

    def evaluate(self, scoring: Scoring, confirm_claim: Callable[[], None]) -> Evaluation:
        """Play the run's own evaluation episodes. The caller holds the run's claim."""
        run, background, identity = scoring.run, scoring.background, self.scenery.identity(scoring.background)
        # Another command may have trained it on, replaced it or scored it since it was found.
        path = run.folder / RECORD
        now = replace(run, record=read_record(path, with_training=True)) if path.exists() else None
        found = run.record.identity, run.record.step
        if not (now and now.has_agent and (now.record.identity, now.record.step) == found):
            return Evaluation(Outcome.BUSY)
        record = now.record
        scores = earlier = record.eval_on.get(background.name)
        if not (scores and scores.step and scores.background is None and scoring.trusts_unknown):
            scores = record.evaluations_on(background.name, identity)
        keep = record.step in scores.step and not self.overwrite
        is_changed = scores is not earlier or (scoring.on_request and not scores.on_request)
        scores.on_request |= scoring.on_request
        if keep and is_changed:
            confirm_claim()
            write_record(record, path)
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
                del scores.step[-1], scores.returns[-1], scores.seconds[-1]
            scores.add(record.step, returns, record.eval.seconds[-1])
            write_record(record, path)
        filmed = run.folder / f"video-{background.name.replace(':', '-')}.mp4"
        if film:
            film.save(filmed)
        return Evaluation(Outcome.KEPT if keep else Outcome.SCORED, returns, filmed if film else None)
