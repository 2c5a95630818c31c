"""`q2bench doctor`."""

import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from q2bench.cli.console import Exit, console, duration, file_errors, require_linux, say
from q2bench.errors import InputError
from q2bench.files import cache_folder
from q2bench.names import counted
from q2bench.processor import compiler

if TYPE_CHECKING:
    from q2bench.campaign.machine.cards import Card
    from q2bench.envs.gl import Backend

EXTRAS = {"tensorboard": ("tensorboard", "log.tensorboard and event files"), "umap-learn": ("umap", "q2bench embed")}


def doctor(
    results: Annotated[Path, Option(metavar="DIR", help="Where results will go.")] = Path("results"),
    backgrounds: Annotated[Path, Option(metavar="DIR", help="Where the clip sets are.")] = Path("backgrounds"),
    quick: Annotated[bool, Option("--quick", help="Do not measure the speed.")] = False,
    gpu: Annotated[
        bool, Option("--gpu", help="Also check the compiled path and the renderer, and time runs that share a GPU.")
    ] = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Also write it all here, for a bug report.")] = None,
) -> None:
    """Say what this machine will train and render with, how fast, and how to mend what is missing."""
    require_linux("training")
    with _copied_to(out):
        packages = ", ".join(f"{name} {version(name)}" for name in ("q2bench", "dm_control", "mujoco"))
        _line("Software", f"Python {platform.python_version()}, {packages}")
        cards = _torch()
        _compiler()
        backend = _opengl(has_gpu=bool(cards))
        _space(results, cards or [])
        _clip_sets(backgrounds)
        _extras()
        passed = not gpu or (backend is not None and _gpus(cards, backend))
        if cards is None or backend is None or not (quick or _speed(cards, backend)):
            say("This machine cannot train from pixels until that is mended.", "red")
            raise typer.Exit(Exit.RUN_FAILED)
        if not passed:
            say("This machine can train, but not on a GPU's fastest path.", "yellow")
            raise typer.Exit(Exit.RUN_FAILED)
        say("This machine can train.", "green")


@contextmanager
def _copied_to(path: Path | None) -> Iterator[None]:
    """Also what was said before a crash or Ctrl-C."""
    if not path:
        yield
        return
    with file_errors("--out", path):
        path.write_text("")
    console.record = True
    try:
        yield
    finally:
        console.save_text(str(path))


def _line(topic: str, text: str, style: str | None = None) -> None:
    say(f"{topic:<10} " + text.replace("\n", "\n" + " " * 11), style)


def _torch() -> "list[Card] | None":
    """The GPUs that work, or None if `run` would stop."""
    from q2bench.campaign.machine.allocation import Request, usable_cards
    from q2bench.campaign.machine.budget import size
    from q2bench.campaign.machine.cards import look_at_torch
    from q2bench.campaign.workers.process import ask

    try:
        torch = ask(look_at_torch)
    except InputError as error:
        _line("torch", f"{error}\nInstall it again: pip install --force-reinstall torch", "red")
        return None
    _line("torch", f"{torch.version}, built for {f'CUDA {torch.cuda}' if torch.cuda else 'the CPU only'}")
    try:
        cards = usable_cards(Request.parse("auto", "auto", None), torch, partial(_line, "GPU", style="yellow"))
    except InputError as error:
        _line("GPU", str(error), "red")
        return None
    for card in cards:
        _line("GPU", f"{card.device} is {card.model}, with {size(card.free_bytes)} free")
    if not cards:
        _line("GPU", "none, so runs train on the CPU")
    return cards


def _compiler() -> None:
    from q2bench.campaign.machine.compiling import INSTALL_COMPILER

    if found := shutil.which(compiler()):
        _line("Compiler", f"{found}, with its cache in {cache_folder()}")
    else:
        _line("Compiler", f"there is no {compiler()}, so runs train eagerly and slowly. {INSTALL_COMPILER}.", "yellow")


def _gpus(cards: "list[Card] | None", backend: "Backend") -> bool:
    from q2bench.cli.doctor_gpu import check_gpus

    if not cards:
        _line("--gpu", "there is no GPU to check", "red")
        return False
    try:
        return check_gpus(cards, backend, _line)
    except (InputError, MemoryError) as error:
        _line("--gpu", str(error), "red")
        return False


def _opengl(has_gpu: bool) -> "Backend | None":
    from q2bench.envs import gl

    try:
        backend = gl.choose()
    except InputError as error:
        _line("OpenGL", str(error), "red")
        return None
    _line("OpenGL", f"{backend.name}, drawing with {backend.renderer}")
    if has_gpu and backend.is_software:
        remedy = "Install the driver's EGL library; in Docker, set NVIDIA_DRIVER_CAPABILITIES=all."
        _line("", f"That draws on the CPU, which is far slower than the GPU. {remedy}", "yellow")
    return backend


def _space(results: Path, cards: "list[Card]") -> None:
    from q2bench.campaign.machine.allocation import Request, run_bytes
    from q2bench.campaign.machine.budget import agent_bytes, checkpoint_bytes, free_disk, size
    from q2bench.campaign.machine.capacity import available_memory
    from q2bench.campaign.machine.reference_runs import paper_runs
    from q2bench.envs.gl import NO_RENDERING

    spec = paper_runs()[-1]
    (machine,) = Request.parse("auto", "1", None).slots([spec], cards, NO_RENDERING)
    memory, need = available_memory(), run_bytes(spec, machine)
    _line("Memory", f"{size(memory)}; a run of the paper needs {size(need)}", "yellow" if need > memory else None)
    free, need = free_disk(results), checkpoint_bytes(spec)
    needs = f"a run of the paper needs {size(need)} while it trains, and leaves {size(agent_bytes(spec))}"
    _line("Disk", f"{size(free)} free at {results}; {needs}", "yellow" if need > free else None)


def _clip_sets(folder: Path) -> None:
    from q2bench.clips.store import open_clip_set

    names = sorted(path.stem for path in folder.glob("*.h5"))
    if not names:
        _line("Clip sets", f"none in {folder}. For video backgrounds: q2bench prepare-backgrounds --videos DIR")
    for name in names:
        try:
            _line("Clip set", f"{name}, {counted(len(open_clip_set(folder, name)), 'clip')}")
        except InputError as error:
            _line("Clip set", str(error), "yellow")


def _extras() -> None:
    from q2bench.campaign.slurm.client import is_installed

    _line("Slurm", "its commands are here" if is_installed() else "not here; only --slurm needs it")
    for package, (module, user) in EXTRAS.items():
        if not find_spec(module):
            _line("Optional", f"for {user}: pip install {package}")


def _speed(cards: "list[Card]", backend: "Backend") -> bool:
    from q2bench.campaign.estimate import Estimator
    from q2bench.campaign.machine.allocation import Request
    from q2bench.campaign.machine.reference_runs import TASK, as_new, paper_runs

    specs = paper_runs()
    (machine,) = Request.parse("auto", "1", None).slots(specs, cards, backend)
    _line("Speed", f"{TASK} at the paper's sizes, alone on {machine.device} with {counted(machine.threads, 'thread')}")
    estimator = Estimator(list(map(as_new, specs)), [machine], lambda spec, slot: slot, Path())
    try:
        estimator.measure()
    except InputError as error:
        _line("", str(error), "red")
        return False
    _line("", f"simulating and drawing: {1000 * estimator.frame_seconds(specs[0]):,.1f} ms a frame")
    for run in estimator.runs:
        step, whole = 1000 * estimator.step_seconds(run.spec), duration(estimator.run_seconds(run))
        _line("", f"{run.spec.key.method}: {step:,.1f} ms an agent step, about {whole} a run")
    return True
