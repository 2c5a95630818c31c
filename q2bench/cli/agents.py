"""`q2bench evaluate` and `q2bench embed`."""

import math
from collections import Counter, defaultdict
from importlib.util import find_spec
from pathlib import Path
from shlex import quote
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from q2bench.cli.choices import AllRuns, Exclude, Labels, Only, labels_from, selected
from q2bench.cli.console import Exit, file_errors, say
from q2bench.errors import InputError, suggest
from q2bench.names import counted, fold

if TYPE_CHECKING:
    from q2bench.saved_agents.embed import Embedding
    from q2bench.saved_agents.embed_plan import Lineup
    from q2bench.saved_agents.evaluate import Evaluation
    from q2bench.saved_agents.finished_runs import SavedRun

Results = Annotated[Path, Argument(metavar="DIR", help="A results folder, or any folder inside one.")]
Backgrounds = Annotated[Path, Option(metavar="DIR", help="Where the clip sets are.")]


def evaluate(
    results: Results,
    background: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Such as noise, driving_car or driving_car:held-out. Repeatable.",
            show_default="the suite's eval.backgrounds",
        ),
    ] = None,
    video: Annotated[bool, Option("--video", help="Film each run's first episode, into its folder.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Score again what was scored before.")] = False,
    only: Only = None,
    exclude: Exclude = None,
    backgrounds: Backgrounds = Path("backgrounds"),
    all_runs: AllRuns = False,
) -> None:
    """Score saved agents on a background. The scores join their records, and `report` shows them."""
    from q2bench.campaign.store_suite import store_clip_hashes
    from q2bench.saved_agents.evaluate_plan import scorings
    from q2bench.saved_agents.finished_runs import Scenery, prepare_to_play

    _, runs, failures = _finished_runs(results, only, exclude, all_runs)
    scenery = Scenery(backgrounds)
    work = scorings(runs, background or [], scenery, overwrite)
    prepare_to_play(runs, filming=video)
    with file_errors("results", results):
        for folder, hashes in scenery.new_hashes.items():
            store_clip_hashes(folder, hashes)
    from q2bench.campaign.workers.run_lock import ClaimedError, Claims
    from q2bench.results import DamagedRecordError
    from q2bench.saved_agents.evaluate import Evaluation, Examiner, Outcome
    from q2bench.saved_agents.loading import DamagedAgentError
    from q2bench.training.episode import DivergedError

    examiner = Examiner(scenery, video, overwrite)
    outcomes: Counter[str] = Counter()
    for number, scoring in enumerate(work, 1):
        run, each = scoring.run, scoring.background
        heading = f"[{number}/{len(work)}] {run.key} on {each.name}"
        try:
            with file_errors("results", results), Claims(run.suite_folder).hold(run.key) as confirm:
                evaluation = examiner.evaluate(scoring, confirm)
        except ClaimedError:
            evaluation = Evaluation(Outcome.BUSY)
        except (DamagedAgentError, DamagedRecordError, DivergedError) as error:
            say(f"{heading}: {error}", "red")
            failures += 1
            continue
        say(f"{heading}: {_described(evaluation, run, is_own=each.name == run.key.background)}")
        outcomes[evaluation.outcome] += 1
    say(", ".join(f"{count:,} {what}" for what, count in [*outcomes.items(), ("failed", failures)] if count) + ".")
    say(f"Next: q2bench report {quote(str(results))}")
    raise typer.Exit(Exit.RUN_FAILED if failures else Exit.DONE)


def embed(
    results: Results,
    task: Annotated[str, Option("--task", metavar="TASK", help="The task whose agents to compare.")],
    value_from: Annotated[
        str | None,
        Option(metavar="RUN", help="A run's folder, or a method: its critic gives the values.", show_default="SAC"),
    ] = None,
    distractor: Annotated[
        str | None,
        Option(metavar="NAME", help="The denoising factor's background.", show_default="the agents' own, or shapes"),
    ] = None,
    episodes: Annotated[int, Option(min=1, max=100, help="How many each agent plays.")] = 2,
    trust_code: Annotated[
        bool, Option("--trust-code", help="Run the code of users' methods that is stored with the results.")
    ] = False,
    only: Only = None,
    exclude: Exclude = None,
    label: Labels = None,
    backgrounds: Backgrounds = Path("backgrounds"),
    out: Annotated[Path, Option(metavar="DIR", help="The files go to DIR/<suite>/embeddings.")] = Path("report"),
    all_runs: AllRuns = False,
) -> None:
    """Draw each method's latents for the same observations, coloured by value, and give its denoising factor."""
    from q2bench.saved_agents.embed_plan import lineups
    from q2bench.saved_agents.finished_runs import Scenery, prepare_to_play

    if not find_spec("umap"):
        raise InputError("embed needs UMAP, an optional extra. Run: pip install umap-learn")
    finished, runs, _ = _finished_runs(results, only, exclude, all_runs)
    if not (on_task := [run for run in runs if fold(run.key.task) == fold(task)]):
        tasks = dict.fromkeys(run.key.task for run in runs)
        raise InputError(f"--task {task}: no chosen run has finished on it. {suggest(task, tasks)}")
    labels = labels_from(label or [], list(dict.fromkeys(run.key.method for run in finished)))
    scenery = Scenery(backgrounds)
    found = lineups(on_task, finished, scenery, value_from, distractor, trust_code)
    with file_errors("--out", out):
        out.mkdir(parents=True, exist_ok=True)
    prepare_to_play([run for lineup in found for run in (*lineup.runs, lineup.judge)])
    from q2bench.saved_agents.embed import embed as embed_one

    for lineup in found:
        first = lineup.runs[0]
        say(f"\n{first.suite_folder.name}: {first.key.task} on {first.key.background}", "bold")
        say(f"Values come from {lineup.judge.key}.")
        embedding = embed_one(lineup, scenery.clip_sets, episodes)
        _print_denoising(lineup, embedding, labels)
        say("Projecting. UMAP compiles itself at its first use, which takes a minute or so.", "dim")
        with file_errors("--out", out):
            figure = _write(lineup, embedding, labels, out / first.suite_folder.name / "embeddings")
        say(f"Figure: {figure.absolute()}")


def _finished_runs(
    results: Path, only: list[str] | None, exclude: list[str] | None, all_runs: bool
) -> tuple[list["SavedRun"], list["SavedRun"], int]:
    """All that have an agent, the chosen ones among them, and the number of damaged records."""
    from q2bench.results import read_plan
    from q2bench.saved_agents.current import current_runs
    from q2bench.saved_agents.finished_runs import find_runs
    from q2bench.suite.departures import ABOUT_SCORES, run_names, sentences

    on_disk, damaged = find_runs(results)
    wanted = selected([run.key for run in on_disk], only, exclude)
    found, departures = current_runs(on_disk, all_runs)
    notes: list[str] = []
    for folder, parted in departures.items():
        about_runs = [each for each in parted if wanted(each.key) and each.kind not in ABOUT_SCORES]
        notes += sentences(about_runs, read_plan(folder))
    agentless = defaultdict(list)
    for run in (run for run in found if wanted(run.key) and not run.has_agent):
        agentless[run.record.status].append(run.key)
    for state, keys in agentless.items():
        notes.append(f"Passed over, with no final agent: {counted(len(keys), 'run')}, {state} ({run_names(keys)}).")
    finished = [run for run in found if run.has_agent]
    if not (chosen := [run for run in finished if wanted(run.key)]):
        refusal = f"{results}: no chosen run has finished and left its agent.pt. Let one finish first."
        raise InputError(" ".join([refusal, *damaged[:1], *notes]))
    for fault in damaged:
        say(fault, "red")
    for note in notes:
        say(note, "yellow")
    return finished, chosen, len(damaged)


def _described(evaluation: "Evaluation", run: "SavedRun", is_own: bool) -> str:
    if not evaluation.returns:
        return evaluation.outcome
    logged = run.record.eval.returns[-1]
    if not is_own:
        remark = f"against {fmean(logged):.1f} on {run.key.background}"
    elif evaluation.returns == logged:
        remark = "exactly as logged"
    else:
        remark = f"not exactly the logged {fmean(logged):.1f}: devices, CPU types and renderers differ in the last bits"
    filmed = f" Video: {evaluation.video}" if evaluation.video else ""
    return f"{evaluation.outcome}, return {fmean(evaluation.returns):.1f}, {remark}.{filmed}"


def _print_denoising(lineup: "Lineup", embedding: "Embedding", labels: dict[str, str]) -> None:
    if lineup.distractor:
        say(f"Denoising factor on {lineup.distractor.name} (1: the background is ignored):")
        for run in lineup.runs:
            factor = embedding.denoising[run.key.method]
            shown = "none, since its latent is constant" if math.isnan(factor) else f"{factor:.3f}"
            say(f"  {labels[run.key.method]} (seed {run.key.seed}): {shown}")
    else:
        say("There is no denoising factor: clean states have no distractor.")
    if unloaded := [labels[run.key.method] for run in lineup.runs if not lineup.loads_method_of(run)]:
        say(
            f"The latents of {', '.join(unloaded)} are taken before their final map, which is the method's own code, "
            "so their factors are not comparable with the others'. --trust-code runs that code.",
            "yellow",
        )


def _write(lineup: "Lineup", embedding: "Embedding", labels: dict[str, str], folder: Path) -> Path:
    from q2bench.files import written_aside
    from q2bench.report.drawing.embeddings import draw_embeddings
    from q2bench.report.escaping import as_csv, slugs
    from q2bench.saved_agents.embed import projected

    panels, points, factors = {}, [], []
    for run in lineup.runs:
        method, is_whole = run.key.method, lineup.loads_method_of(run)
        places, factor = projected(embedding.latents[method]), embedding.denoising[method]
        footnotes = [f"Denoising factor {factor:.2f}"] * (not math.isnan(factor))
        panels[labels[method]] = places, "\n".join(footnotes + ["Before its final map"] * (not is_whole))
        rows = zip(embedding.players, places.tolist(), embedding.values.tolist(), strict=True)
        points += [(method, number, player, *place, value) for number, (player, place, value) in enumerate(rows)]
        distractor = lineup.distractor.name if lineup.distractor else ""
        factors.append((method, run.key.seed, distractor, factor, "final" if is_whole else "before its final map"))
    judge = lineup.judge.key.method
    figure = draw_embeddings(panels, embedding.values, labels.get(judge, judge))
    files = {f".{suffix}": content for suffix, content in figure.items()} | {
        ".csv": as_csv(["method", "observation", "played_by", "x", "y", "value"], points),
        "-denoising.csv": as_csv(["method", "seed", "distractor", "denoising_factor", "latent"], factors),
    }
    (name,) = slugs(["-".join(lineup.runs[0].key[:2])]).values()
    for ending, content in files.items():
        with written_aside(folder / f"{name}{ending}") as draft:
            draft.write_bytes(content)
    return folder / f"{name}.png"
