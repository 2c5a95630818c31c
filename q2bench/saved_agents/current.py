"""Which saved agents are those of their suites as they are now. Nothing here loads torch."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from q2bench.saved_agents.finished_runs import SavedRun
from q2bench.suite.departures import Departure, Kind
from q2bench.suite.stored import StoredSuite


def current_runs(runs: Iterable[SavedRun], all_runs: bool) -> tuple[list[SavedRun], dict[Path, list[Departure]]]:
    """The runs whose agents are their suites' own, and for each suite's folder how its runs depart from it."""
    by_folder = defaultdict(list)
    for run in runs:
        by_folder[run.suite_folder].append(run)
    kept, departures = [], {}
    for folder, found in by_folder.items():
        if not (suite := StoredSuite.read(folder)):
            kept += found
            continue
        views, parted = suite.follow([run.record for run in found], all_runs)
        # A record can be cut back to the last step, but its agent cannot.
        departures[folder] = [
            each._replace(kind=Kind.LATER_AGENT) if each.kind == Kind.CUT else each for each in parted
        ]
        for run in found:
            view = views.get(run.key)
            if view and (view.identity, view.step) == (run.record.identity, run.record.step):
                kept.append(SavedRun(run.folder, view, suite))
    return kept, departures
