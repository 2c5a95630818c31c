"""The studies' tables of claims, from their committed scores."""

import numpy as np
from study_scores import Rows, report_of, verdicts_of, with_interval

from q2bench.report.statistics.claims import Judgement, Outcome
from q2bench.report.statistics.differences import differences
from q2bench.suite.claims import Relation
from q2bench.suite.resolve import load_suite

COLUMNS = {
    ("replication", "clean"): "Pixels, `clean`",
    ("replication", "driving"): "Pixels, `driving`",
    ("noise", "clean"): "States, `clean`",
    ("noise", "noise"): "States, `noise`",
}


def verdict(judgement: Judgement) -> str:
    word = judgement.outcome.capitalize()
    return word if judgement.outcome in (Outcome.UNRESOLVED, Outcome.UNTESTED) else f"**{word}**"


def seeds_to_settle(judgement: Judgement, scores: dict[str, np.ndarray]) -> float:
    """Each gap must be told from the nearest edge of what is claimed: every gap to support it, or one to contradict."""
    claim, pairs, for_it, against_it = judgement.claim, list(judgement.gaps), [], []
    for (x, y), gap in judgement.gaps.items():
        if claim.relation == Relation.NEAR:
            edge, agrees = np.copysign(claim.margin, gap.value), abs(gap.value) < claim.margin
        else:
            edge, agrees = 0, (gap.value < 0) == (claim.relation == Relation.BELOW)
        own = {method: scores[method] - edge * (method == x) for pair in pairs for method in pair}
        (for_it if agrees else against_it).append(differences(own, pairs)[x, y].seeds_needed)
    return np.nanmin(against_it) if against_it else np.nanmax(for_it)


def of_study(study: str) -> Rows:
    yield ["Claim", "Background", "Verdict", "The gap that speaks most against it", "Seeds to settle it"]
    for judgement in verdicts_of(study):
        if judgement.outcome == Outcome.UNTESTED:
            continue
        claim, ((x, y), gap), seeds = judgement.claim, next(iter(judgement.gaps.items())), "–"
        if judgement.outcome == Outcome.UNRESOLVED:
            needed = seeds_to_settle(judgement, report_of(study).last_findings[claim.background].comparison.scores)
            seeds = f"About {needed:.0f}" if np.isfinite(needed) else "Over 500"
        yield [claim.name, f"`{claim.background}`", verdict(judgement), f"`{x}` − `{y}`: {with_interval(gap)}", seeds]


def of_the_paper() -> Rows:
    """Each of its claims' verdicts, in every study that states it."""
    found = {
        (each.claim.name, study, each.claim.background): verdict(each)
        for study in dict(COLUMNS.keys())
        for each in verdicts_of(study)
    }
    yield ["Claim", *COLUMNS.values()]
    for name in dict.fromkeys(claim.name for claim in load_suite("paper").claims):
        yield [name, *(found.get((name, *column), "–") for column in COLUMNS)]
