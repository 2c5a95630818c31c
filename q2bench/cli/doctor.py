"""`q2bench doctor`."""

import platform
import shutil
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from q2bench.cli.console import Exit, duration, say
from q2bench.errors import InputError
from q2bench.names import counted

if TYPE_CHECKING:
    from q2bench.envs.gl import Backend

EXTRAS = {"tensorboard": ("tensorboard", "log.tensorboard"), "umap-learn": ("umap", "q2bench embed")}


def doctor(
    results: Annotated[Path, Option(metavar="DIR", help="Where results will go.")] = Path("results"),
    backgrounds: Annotated[Path, Option(metavar="DIR", help="Where the clip sets are.")] = Path("backgrounds"),
    quick: Annotated[bool, Option("--quick", help="Do not measure the speed.")] = False,
) -> None:
    """Say what this machine will train and render with, how fast, and how to mend what is missing."""
    packages = ", ".join(f"{name} {version(name)}" for name in ("q2bench", "dm_control", "mujoco"))
    _line("Software", f"Python {platform.python_version()}, {packages}")
    gpus = _torch()
    backend = _opengl(has_gpu=bool(gpus))
    _space(results, gpus or [])
    _clip_sets(backgrounds)
    _extras()
    if gpus is None or backend is None or not (quick or _speed(gpus, backend)):
        say("This machine cannot train from pixels until that is mended.", "red")
        raise typer.Exit(Exit.RUN_FAILED)
    say("This machine can train.", "green")


def _line(topic: str, text: str, style: str | None = None) -> None:
    say(f"{topic:<10} " + text.replace("\n", "\n" + " " * 11), style)


def _torch() -> list[int] | None:
    """The memory of each GPU, or None if torch does not work."""
    from q2bench.campaign.checkup import look_at_torch
    from q2bench.campaign.child import ask
    from q2bench.campaign.space import size

    try:
        torch = ask(look_at_torch)
    except InputError as error:
        _line("torch", f"{error}\nInstall it again: pip install --force-reinstall torch", "red")
        return None
    _line("torch", f"{torch.version}, built for {f'CUDA {torch.cuda}' if torch.cuda else 'the CPU only'}")
    for index, (name, memory) in enumerate(torch.gpus):
        _line("GPU", f"cuda:{index} is {name}, with {size(memory)}")
    if not torch.gpus and shutil.which("nvidia-smi"):
        remedy = (
            f"Check CUDA_VISIBLE_DEVICES, and that nvidia-smi shows a card and CUDA {torch.cuda} or later."
            if torch.cuda
            else "Install a CUDA build: pip install --force-reinstall torch"
        )
        _line("GPU", f"NVIDIA's driver is here, but torch sees no GPU. {remedy}", "yellow")
    elif not torch.gpus:
        _line("GPU", "none, so runs train on the CPU")
    return [memory for _, memory in torch.gpus]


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


def _space(results: Path, gpus: list[int]) -> None:
    from q2bench.campaign.checkup import paper_runs
    from q2bench.campaign.limits import available_memory
    from q2bench.campaign.resources import Request, run_bytes
    from q2bench.campaign.space import agent_bytes, checkpoint_bytes, free_disk, size
    from q2bench.envs.gl import NO_RENDERING

    spec = paper_runs()[-1]
    (machine,) = Request.parse("auto", "1", None).slots([spec], gpus, NO_RENDERING)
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
    from q2bench.campaign.slurm import is_installed

    _line("Slurm", "its commands are here" if is_installed() else "not here; only --slurm needs it")
    for package, (module, user) in EXTRAS.items():
        if not find_spec(module):
            _line("Optional", f"for {user}: pip install {package}")


def _speed(gpus: list[int], backend: "Backend") -> bool:
    from q2bench.campaign.checkup import TASK, measure_speed, paper_runs
    from q2bench.campaign.child import ask
    from q2bench.campaign.resources import Request

    (machine,) = Request.parse("auto", "1", None).slots(paper_runs(), gpus, backend)
    _line("Speed", f"{TASK} at the paper's sizes, alone on {machine.device} with {counted(machine.threads, 'thread')}")
    try:
        speed = ask(partial(measure_speed, machine))
    except InputError as error:
        _line("", str(error), "red")
        return False
    _line("", f"simulating and drawing: {1000 * speed.frame_seconds:,.1f} ms a frame")
    for method, seconds in speed.step_seconds.items():
        _line(
            "", f"{method}: {1000 * seconds:,.1f} ms an agent step, about {duration(speed.run_seconds[method])} a run"
        )
    return True
