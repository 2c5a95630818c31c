"""A function of tensors as one native library, which is compiled once for a machine and kept in the cache."""

import hashlib
import tempfile
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from pathlib import Path

import torch
from filelock import FileLock
from torch import Tensor, fx
from torch.fx.experimental.proxy_tensor import make_fx

from q2bench.agent.compile.rewrites import rewrites
from q2bench.utils.files import cache_folder, written_aside
from q2bench.utils.heap import release_freed_memory
from q2bench.utils.processor import processor

OPTIONS = {
    # The wrapper only calls kernels, yet optimising it would take a third of the time to compile.
    "aot_inductor.compile_wrapper_opt_level": "O0",
}


class Program:
    """`function(*inputs)`, which may read and change `state`. Making the program changes nothing.

    Its file is named after the traced operations, so no edit of any code or setting can meet a stale one.
    """

    def __init__(self, function: Callable[..., Tensor], state: Sequence[Tensor], inputs: Sequence[Tensor]) -> None:
        graph = _trace(function, state, [tensor.contiguous() for tensor in inputs])
        used = _drop_unused_arguments(graph)
        self._state = [tensor.detach() for tensor in compress(state, used)]
        self._used_inputs = used[len(state) :]
        self._draws = _hoist_random_draws(graph)
        graph.recompile()
        with torch.random.fork_rng([]):
            arguments = self._arguments(inputs)
        release_freed_memory()  # Tracing ran the function eagerly, which takes far more than the program does.
        self._run = _load(graph, arguments)

    def __call__(self, *inputs: Tensor) -> Tensor:
        with torch.inference_mode():  # Or each call of an operator would first pass through its autograd.
            return self._run(self._arguments(inputs))[0]

    def _arguments(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        used = compress(inputs, self._used_inputs)
        return [*self._state, *(tensor.contiguous() for tensor in used), *(draw() for draw in self._draws)]


def _trace(function: Callable[..., Tensor], state: Sequence[Tensor], inputs: Sequence[Tensor]) -> fx.GraphModule:
    """Forward and backward passes alike, as a flat graph. Tracing runs the function, so its effects are undone."""
    earlier = [tensor.detach().clone() for tensor in state]
    with torch.random.fork_rng([]):
        graph = make_fx(lambda *tensors: (function(*tensors[len(state) :]),), rewrites())(*state, *inputs)
    for tensor, value in zip(state, earlier, strict=True):
        tensor.detach().copy_(value)
    return graph


def _drop_unused_arguments(graph: fx.GraphModule) -> list[bool]:
    """Returns which were used."""
    placeholders = list(graph.graph.find_nodes(op="placeholder"))
    used = [bool(each.users) for each in placeholders]
    for placeholder in placeholders:
        if not placeholder.users:
            graph.graph.erase_node(placeholder)
    return used


def _hoist_random_draws(graph: fx.GraphModule) -> list[Callable[[], Tensor]]:
    """Make each draw an input. The compiler would reorder them, and so give a seed other noise than eagerly."""
    draws: list[Callable[[], Tensor]] = []
    for node in list(graph.graph.nodes):
        if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
            continue
        if node.all_input_nodes and not node.target._schema.name.endswith("_like"):
            continue  # It depends on values, so it stays, with torch's own generator.
        arguments = fx.map_arg(node.args, lambda like: _empty_like(like.meta["val"]))
        draws.append(partial(node.target, *arguments, **node.kwargs))
        with graph.graph.inserting_after(graph.graph.find_nodes(op="placeholder")[-1]):
            node.replace_all_uses_with(graph.graph.placeholder(f"draw_{len(draws)}"))
        graph.graph.erase_node(node)
    return draws


def _empty_like(traced: Tensor) -> Tensor:
    return torch.empty_strided(traced.shape, traced.stride(), dtype=traced.dtype)


def _load(graph: fx.GraphModule, arguments: Sequence[Tensor]) -> Callable[[list[Tensor]], list[Tensor]]:
    if not (file := cache_folder() / "programs" / f"{_digest(graph, arguments)}.pt2").exists():
        from torch._inductor.codecache import get_lock_dir

        # Methods share a program for acting. Compiled twice at once, each would pack the other's half-written files.
        with FileLock(Path(get_lock_dir(), f"{file.stem}.lock")):
            if not file.exists():
                _compile(graph, arguments, file)
    return _open(file)


def _open(package: Path) -> Callable[[list[Tensor]], list[Tensor]]:
    """torch's `aoti_load_package` would first spend seconds on probing the compiler."""
    return torch._C._aoti.AOTIModelPackageLoader(str(package), "model", True, 1, -1).run


def _digest(graph: fx.GraphModule, arguments: Sequence[Tensor]) -> str:
    constants = [getattr(graph, node.target).tolist() for node in graph.graph.find_nodes(op="get_attr")]
    layouts = [(tensor.shape, tensor.stride(), tensor.dtype) for tensor in arguments]
    facts = graph.code, constants, layouts, OPTIONS, torch.__version__, torch.get_num_threads(), processor()
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


@torch.no_grad()
def _compile(graph: fx.GraphModule, arguments: Sequence[Tensor], file: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, torch.random.fork_rng([]), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # About torch's own code.
        package = Path(folder, "program.pt2")
        torch._inductor.aoti_compile_and_package(
            torch.export.export(graph, tuple(arguments), strict=False),
            package_path=str(package),
            inductor_configs={"fallback_random": True, **OPTIONS},
        )
        _open(package)  # One that does not load must not stay in the cache.
        with written_aside(file) as draft:
            draft.write_bytes(package.read_bytes())
