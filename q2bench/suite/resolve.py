"""A suite file, the suites that it extends and the command's options, resolved into run specs."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from q2bench.backgrounds.background import BUILT_IN_BACKGROUNDS, Background
from q2bench.backgrounds.clips.store import clip_set_names
from q2bench.config.run_spec import Cell, RunKey, RunSpec, dotted
from q2bench.config.scoring import FINAL, read_score
from q2bench.config.settings import Settings
from q2bench.config.tasks import TASKS, Task
from q2bench.errors import InputError, located, suggest
from q2bench.methods.published import published_settings
from q2bench.methods.registry import BUILT_INS, METHODS
from q2bench.section import changed_values
from q2bench.suite import assignments, selection
from q2bench.suite.agent_parts import KINDS, AgentParts
from q2bench.suite.assignments import BACKBONE, ENCODER, NAME_RUNS, PARAMS, Assignment, declared_name
from q2bench.suite.backgrounds import background_named, preset_called
from q2bench.suite.claim_entries import read_claims
from q2bench.suite.claims import Claim
from q2bench.suite.conflicts import NEED_PIXELS, needs_bound, refuse_conflicts
from q2bench.suite.document import fold_key
from q2bench.suite.grid import Grid, Variant, read_grid, refuse_false_label, refuse_unused_param
from q2bench.suite.schema import Source, locate, read_source
from q2bench.suite.selection import Selector
from q2bench.suite.task_entries import name_of
from q2bench.utils.names import HELD_OUT, check_name

_SECTIONS = {name: type(defaults) for name, defaults in Settings()}
_CHOOSE_THE_PART = "Choose the {0} with agent.{0}, or remove it."


@dataclass(frozen=True)
class Suite:
    name: str
    path: Path
    runs: list[RunSpec]
    """The runs that `--only` keeps, seeds outermost: a campaign that stops early is then still balanced."""
    all_keys: list[RunKey]
    resolver: "Resolver | None" = field(default=None, repr=False, compare=False)
    """For the whole grid, whatever `--only` keeps. A part of a suite, such as a Slurm job's, has none."""
    claims: Sequence[Claim] = ()
    score: str = FINAL


@dataclass(frozen=True)
class Layer:
    """Assignments, and the runs that they apply to."""

    assignments: Sequence[Assignment]
    when: Selector
    where: str
    own_tasks: Sequence[str] = ()
    """The names of the tasks that its file lists."""

    def reaches(self, task: str, background: str) -> bool:
        return self.when.admits("task", task) and self.when.admits("background", background)

    def reaches_method(self, variant: Variant) -> bool:
        return self.when.admits("method", variant.name, variant.use)


def load_suite(
    reference: str, settings: Sequence[str] = (), only: Sequence[str] = (), backgrounds: Path = Path("backgrounds")
) -> Suite:
    """`reference` is a path or a shipped suite's name. The rest are `--set`, `--only` and `--backgrounds`."""
    source = read_source(locate(reference))
    name = _name(source)
    grid = read_grid(source, clip_set_names(backgrounds))
    layers = _layers(source, seen=[source.path.resolve()])
    for layer in _own_layers(source):
        _check_own_override(layer, grid)
    for layer in layers:
        _refuse_misspellings(layer, grid)

    keys = _keys(source, grid)
    chosen = selection.from_options("--only", only)
    chosen.refuse_unknown(_names_on_axes(grid), "--only")
    for option in map(assignments.from_option, settings):
        refuse_unused_param(option, grid.variants)
        for variant in grid.variants:
            if chosen.admits("method", variant.name):
                refuse_false_label(option, variant, grid.variants)
    resolver = Resolver(source, grid, layers, tuple(settings))
    cells = {cell: resolver.spec(cell, resolver.settings) for cell in dict.fromkeys(key[:3] for key in keys)}
    _refuse_unused_part_settings(source, settings, list(cells.values()))
    runs = [replace(cells[key[:3]], key=key) for key in keys if chosen.matches(key)]
    if not runs:
        raise InputError(f"--only: no run of {source.path} matches every filter. Check them against its `exclude`.")

    @cache
    def specs_of(cell: Cell) -> list[RunSpec]:
        """With `--set`, and without it unless the file needs it."""
        with suppress(InputError):
            return [cells[cell], resolver.spec(cell, ())]
        return [cells[cell]]

    with located(source.where("score")):
        score = read_score(source.file.score or FINAL)
    return Suite(name, source.path, runs, keys, resolver, read_claims(source, keys, specs_of, score), score)


def _name(source: Source) -> str:
    with located(source.where("name")):
        return check_name(source.file.name or source.path.stem)


def _layers(source: Source, seen: list[Path]) -> list[Layer]:
    """Weakest first: the extended suite's, and then this file's."""
    if not source.file.extends:
        return _own_layers(source)
    with located(source.where("extends")):
        path = locate(source.file.extends, source.path.parent)
        if path.resolve() in seen:
            raise InputError(f"`extends` leads in a circle back to {path}. Remove it from one of the files.")
    return _layers(read_source(path), [*seen, path.resolve()]) + _own_layers(source)


def _own_layers(source: Source) -> list[Layer]:
    """The file's sections, and then each of its overrides."""
    sections = {section: getattr(source.file, section) for section in (*Settings.model_fields, *KINDS)}
    layers = [Layer(assignments.from_mapping(source, sections, ()), Selector.of({}), str(source.path))]
    for index, override in enumerate(source.file.overrides):
        settings = assignments.from_mapping(source, override.set, ("overrides", index, "set"))
        tasks = [name_of(entry) for entry in source.file.tasks]
        layers.append(Layer(settings, Selector.of(dict(override.when)), source.where("overrides", index), tasks))
    return layers


def _check_own_override(layer: Layer, grid: Grid) -> None:
    """It must do something. It may still list a real task or method that the grid lacks."""
    known = _names_on_axes(grid)
    known["task"] += TASKS
    known["background"] += BUILT_IN_BACKGROUNDS
    known["method"] += [*(variant.use for variant in grid.variants), *BUILT_INS]
    layer.when.refuse_unknown(known, layer.where)
    variants = list(filter(layer.reaches_method, grid.variants))
    places = product(grid.tasks, grid.backgrounds)
    if not variants or not any(layer.reaches(task, background.name) for task, background in places):
        raise InputError(f"{layer.where}: this override matches no run. Correct its `when`, or remove it.")
    for assignment in layer.assignments:
        refuse_unused_param(assignment, variants)


def _refuse_misspellings(layer: Layer, grid: Grid) -> None:
    """An inherited override may match nothing, but it may not name a task or a param that exists nowhere."""
    layer.when.refuse_unknown({"task": [*TASKS, *grid.tasks, *layer.own_tasks]}, layer.where)
    variants = list(filter(layer.reaches_method, grid.variants))
    for assignment in layer.assignments:
        if variants and not any(declared_name(each.params, assignment.name) for each in BUILT_INS.values()):
            refuse_unused_param(assignment, variants)


def _refuse_unused_part_settings(source: Source, options: Sequence[str], specs: list[RunSpec]) -> None:
    """Of backbones and encoders. Inherited ones may go unused."""
    given = [each for layer in _own_layers(source) for each in layer.assignments]
    for each in (*given, *map(assignments.from_option, options)):
        if (kind := each.section) in KINDS:
            declared = {name: None for spec in specs for name in getattr(spec, kind).params}
            if each.name not in map(fold_key, declared):
                remedy = suggest(each.name, declared) if declared else _CHOOSE_THE_PART.format(kind)
                raise InputError(f"{each.where}: no {kind} of this suite has the setting '{each.name}'. {remedy}")


def _names_on_axes(grid: Grid) -> dict[str, list[str]]:
    return {
        "task": list(grid.tasks),
        "background": [background.name for background in grid.backgrounds],
        "method": [variant.name for variant in grid.variants],
        "seed": [str(seed) for seed in grid.seeds],
    }


def _keys(source: Source, grid: Grid) -> list[RunKey]:
    exclusions = [Selector.of(dict(entry)) for entry in source.file.exclude]
    known = _names_on_axes(grid)
    for index, exclusion in enumerate(exclusions):
        exclusion.refuse_unknown(known, source.where("exclude", index))
    grid_points = product(grid.seeds, grid.tasks, known["background"], known["method"])
    keys = [RunKey(task, background, method, seed) for seed, task, background, method in grid_points]
    keys = [key for key in keys if not any(exclusion.matches(key) for exclusion in exclusions)]
    if not keys:
        raise InputError(f"{source.where('exclude')}: `exclude` removes every run. Narrow it.")
    return keys


@cache
def _defaults(method: str, task: Task, from_pixels: bool) -> list[Assignment]:
    """The task's camera and floor, and a built-in method's own settings. All that a suite says overrides them."""
    values = dict(BUILT_INS[method].defaults) if method in BUILT_INS else {}
    if from_pixels:
        values |= dotted({"env": task.pixel_defaults})
    values |= dotted({"env": task.defaults})
    wanted = [key for key in values if from_pixels or key not in NEED_PIXELS]
    return [assignments.assignment(key, values[key], f"{method}'s defaults") for key in wanted]


class Resolver:
    """Merges what applies to each cell of the grid."""

    def __init__(self, source: Source, grid: Grid, layers: list[Layer], settings: tuple[str, ...]) -> None:
        self.source, self.grid, self.settings, self._layers = source, grid, settings, layers
        self._backgrounds = {background.name: background for background in grid.backgrounds}
        self._variants = {variant.name: variant for variant in grid.variants}
        # Most cells get a section from the very same assignments.
        self._merge: Callable[..., Any] = cache(assignments.merge)
        self._parts, self._by_name = AgentParts(), cache(self._name_its_suite)
        self.named_files: dict[str, Path] = {}
        """By name, the suite files that its settings name, even those settings that later ones replace."""

    def spec(self, cell: Cell, options: Sequence[str]) -> RunSpec:
        """The spec that every seed of one cell shares. `options` are those of `--set`."""
        task, background, variant = cell[0], self._backgrounds[cell[1]], self._variants[cell[2]]
        applied = list(map(self._by_name, self._assignments(task, background.name, variant, options)))
        where = f"{self.source.path}: for {variant.name} on {task}"

        def merged(model: Any, section: str, owner: str = variant.where) -> Any:
            given = tuple(each for each in applied if each.section == section and declared_name(model, each.name))
            return self._merge(model, given, owner)

        settings = Settings(**{name: merged(model, name, str(self.source.path)) for name, model in _SECTIONS.items()})
        params = merged(variant.params_model, PARAMS)
        parts = {kind: self._parts.spec(kind, getattr(settings.agent, kind), applied, merged, where) for kind in KINDS}
        part_names = {kind: part.code.portable_name for kind, part in parts.items()}
        for each in (each for each in variant.assignments if each.section in KINDS):
            if each.name not in map(fold_key, parts[kind := each.section].params):
                cause = f"{variant.name} runs on the {kind} {part_names[kind]}, which has no setting '{each.name}'"
                raise InputError(f"{each.where}: {cause}. {_CHOOSE_THE_PART.format(kind)}")
        with located(f"{where}: eval.backgrounds"):
            names = settings.eval.backgrounds
            evaluated_on = [background_named(name, self.grid.backgrounds, self.grid.clip_sets) for name in names]
        spec = RunSpec(
            key=RunKey(task, background.name, variant.name, seed=0),
            task=self.grid.tasks[task],
            settings=settings.model_copy(update={"agent": settings.agent.model_copy(update=part_names)}),
            background=background,
            code=METHODS.with_data(variant.code, params),
            params=params.model_dump(mode="json"),
            changed_params=frozenset(changed_values(params)),
            eval_backgrounds=tuple(dict.fromkeys(evaluated_on)),
            backbone=parts[BACKBONE],
            encoder=parts[ENCODER],
            may_use_reward_span=needs_bound(variant.code, params) or not variant.code.is_built_in,
        )
        with located(where):
            refuse_conflicts(spec, params)
        return spec

    def defined_backgrounds(self, specs: Iterable[RunSpec]) -> list[Background]:
        """The suite's own, and the presets that `specs` are evaluated on."""
        names = {each.name.removesuffix(HELD_OUT) for spec in specs for each in spec.eval_backgrounds}
        names -= self._backgrounds.keys()
        presets = [background_named(name) for name in sorted(names) if preset_called(name, self.grid.clip_sets)]
        return self.grid.backgrounds + presets

    def _name_its_suite(self, assignment: Assignment) -> Assignment:
        """A suite's file stands for its results, which are known by its name."""
        if assignment.key not in NAME_RUNS or not str(assignment.value).lower().endswith((".yaml", ".yml")):
            return assignment
        with located(assignment.where):
            source = read_source(locate(assignment.value, assignment.folder))
        self.named_files[_name(source)] = source.path
        return replace(assignment, value=_name(source))

    def _assignments(self, task: str, background: str, variant: Variant, options: Sequence[str]) -> list[Assignment]:
        """All that reach one cell. Of those for one key, the last wins."""
        layers = [layer for layer in self._layers if layer.reaches(task, background) and layer.reaches_method(variant)]
        applied = [each for layer in layers for each in layer.assignments]
        if variant.published:
            published = published_settings(variant.use, task)
            applied += [assignments.assignment(key, value, variant.where) for key, value in published.items()]
        applied += [*variant.assignments, *map(assignments.from_option, options), *variant.swept]
        observation = next((each.value for each in reversed(applied) if each.key == "env.observation"), None)
        return _defaults(variant.use, self.grid.tasks[task], observation != "state") + applied
