"""`q2bench run --slurm`: the command that submits, and what each job then does."""

import signal
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from shlex import quote

from q2bench.campaign.campaign import Campaign
from q2bench.campaign.machine import budget
from q2bench.campaign.machine.allocation import Request
from q2bench.campaign.plan import inspect
from q2bench.campaign.slurm import client
from q2bench.campaign.slurm.cluster_file import Cluster
from q2bench.campaign.slurm.submission import Submission
from q2bench.campaign.workers.process import StoppedError, raise_if_set
from q2bench.campaign.workers.run_lock import ClaimedError, Claims
from q2bench.campaign.workers.scheduler import Stop, stop_on_signals
from q2bench.cli.console import Exit, say, warn
from q2bench.cli.scores_due import tell_of_scores_due
from q2bench.cli.training import set_up, train_runs
from q2bench.errors import InputError, located
from q2bench.names import counted


def submit(
    campaign: Campaign, cluster: Cluster, file: Path, request: Request, stall_seconds: float, check_space: bool
) -> Exit:
    if not client.is_installed():
        raise InputError("--slurm: sbatch is not on the PATH. Run this on the cluster's login node.")
    if "%" in str(campaign.folder.absolute()):
        raise InputError(f"--results {campaign.folder.parent}: Slurm reads % in a path as a pattern. Rename it.")
    if (first_look := Submission.plan(campaign, cluster, request)).jobs:
        if check_space:
            _check_space(first_look, file)
        _check_suite(campaign)

    with ExitStack() as stack:
        try:
            stack.enter_context(Claims(campaign.folder).hold("submitting"))
        except ClaimedError as error:
            raise InputError(f"another command is submitting to {campaign.folder}. Let it end first.") from error
        # Between sbatch and submitit's last file, a stop would leave jobs with nothing to do.
        stop = stack.enter_context(stop_on_signals())
        submission = Submission.plan(campaign, cluster, request)
        set_up(campaign)
        if submission.under_way:
            say(f"Already in the queue or in training: {counted(submission.under_way, 'run')}.")
        with located(str(file)):
            for array, jobs, logs in submission.submit(partial(_carry_out_job, stall_seconds=stall_seconds)):
                say(f"Submitted {counted(jobs, 'job')} as {array}, with logs in {logs}.")
                if stop.is_set():
                    say("Stopped. Run the same command to submit the rest.")
                    return Exit.INTERRUPTED
    if submission.held_back:
        say(f"max_jobs holds back {counted(submission.held_back, 'run')}. Run the same command later.", "yellow")
    tell_of_scores_due(campaign)
    say(f"Next: q2bench {'status' if campaign.to_train else 'report'} {quote(str(campaign.folder))}")
    return Exit.RUN_FAILED if campaign.blocked else Exit.DONE


def describe(campaign: Campaign, cluster: Cluster, request: Request) -> None:
    """For a dry run."""
    if campaign.missing_clip_sets or not client.is_installed():
        return
    submission = Submission.plan(campaign, cluster, request)
    runs = counted(sum(map(len, submission.jobs)), "run")
    say(f"Slurm would get {counted(len(submission.jobs), 'job')} for {runs}.")


def _check_space(submission: Submission, file: Path) -> None:
    cluster, campaign = submission.cluster, submission.campaign
    if cluster.mem and cluster.mem * 2**20 < submission.job_bytes:
        raise InputError(
            f"{file}: a job's runs need {budget.size(submission.job_bytes)} of memory once replay is full, "
            f"which is more than `mem`. Raise it, leave it out, or lower runs_per_gpu. {budget.OVERRULE}"
        )
    at_once = max(map(len, submission.jobs))
    budget.require_disk(campaign.to_train, at_once, campaign.folder)
    # How many jobs run at once is up to Slurm, so the worst case is only a warning.
    most = budget.disk_bytes(campaign.to_train, at_once * min(len(submission.jobs), cluster.array_parallelism))
    if most > (free := budget.free_disk(campaign.folder)):
        remedy = "Lower array_parallelism."
        say(
            f"If all jobs run at once they need {budget.size(most)} of disk, of {budget.size(free)}. {remedy}", "yellow"
        )


def _check_suite(campaign: Campaign) -> None:
    """A mistake is better found here than in every job, but a login node need not be able to render."""
    try:
        backend = campaign.choose_backend()
    except InputError:
        say("This machine cannot render, so the tasks and methods are first tried in the jobs.", "yellow")
    else:
        campaign.preflight(backend)


def _carry_out_job(campaign: Campaign, request: Request, stall_seconds: float) -> None:
    """submitit's own handler requeues at once, and a few times only. This saves first, and goes on while it gains."""
    with stop_on_signals() as stop:
        before = _steps(campaign)
        status = _train(campaign, request, stop, stall_seconds)
        if status == Exit.INTERRUPTED:
            if stop.signals == {signal.SIGUSR2} and _steps(campaign) == before:
                say("No run advanced within the time limit, so the job is not requeued. Raise `time`.", "red")
                raise SystemExit(Exit.RUN_FAILED)
            client.requeue_unless_cancelled()
    if status:
        raise SystemExit(status)


def _train(campaign: Campaign, request: Request, stop: Stop, stall_seconds: float) -> Exit:
    try:
        slots = campaign.check_machine(request, warn, partial(raise_if_set, stop))
    except StoppedError:
        return Exit.INTERRUPTED
    except InputError as error:
        if stop.is_set():  # The signal reached the check's process too.
            return Exit.INTERRUPTED
        say(f"Error: {error}", "red")
        campaign.mark_failed(str(error))
        return Exit.BAD_INPUT
    return train_runs(campaign, slots, stop, stall_seconds)


def _steps(campaign: Campaign) -> list[tuple[int, int]]:
    """For each run, its step and its number of evaluations."""
    records = (inspect(run.spec, campaign.folder, campaign.clip_hashes).record for run in campaign.runs)
    return [(record.step, len(record.eval.step)) if record else (0, 0) for record in records]
