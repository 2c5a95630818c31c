"""What a run is: its settings, with Appendix C's general values as defaults, and its identity."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt

from q2bench.names import HELD_OUT
from q2bench.tasks import EPISODE_STEPS

BUILT_IN_BACKGROUNDS = ("clean", "noise", "shapes")
# The four convolutions leave nothing of a smaller image.
MIN_IMAGE_SIZE, MAX_IMAGE_SIZE = 31, 512

AsList = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
"""Lets a single value stand for a list of one."""


class Section(BaseModel):
    """Validated, immutable settings. A key added later must default to the old behaviour: see `RunSpec.identity`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class EnvConfig(Section):
    observation: Literal["pixels", "state"] = "pixels"
    image_size: int = Field(84, ge=MIN_IMAGE_SIZE, le=MAX_IMAGE_SIZE)
    frame_stack: int = Field(3, ge=1, le=16)
    action_repeat: int = Field(2, ge=1, le=EPISODE_STEPS)
    render: Literal["exact", "fast", "draft"] = "exact"
    camera: NonNegativeInt = 0

    @property
    def stack(self) -> int:
        """Frames in an observation. A state is complete on its own."""
        return self.frame_stack if self.observation == "pixels" else 1

    @property
    def episode_length(self) -> int:
        """Agent steps in an episode."""
        return math.ceil(EPISODE_STEPS / self.action_repeat)


class AgentConfig(Section):
    hidden_dim: int = Field(1024, ge=1, le=16_384)
    latent_dim: int = Field(50, ge=2, le=16_384)
    latent_tanh: bool = True
    lr: PositiveFloat = 3e-4
    tau: float = Field(0.005, gt=0, le=1)
    discount: float = Field(0.99, ge=0, lt=1)
    initial_temperature: PositiveFloat = 0.1
    temperature_lr: PositiveFloat = 1e-4
    actor_interval: PositiveInt = 1
    target_interval: PositiveInt = 1
    random_shift: int = Field(0, ge=0, le=MIN_IMAGE_SIZE - 1)
    center_pixels: bool = False
    joint_loss: bool = False
    tf32: bool = False
    bf16: bool = False


class TrainConfig(Section):
    steps: int = Field(500_000, ge=1, le=1_000_000_000)
    initial_steps: PositiveInt = 1000
    batch_size: int = Field(128, ge=2, le=8192)
    replay_capacity: PositiveInt = 1_000_000
    checkpoint_seconds: PositiveFloat = 300
    keep_checkpoint: bool = False


class EvalConfig(Section):
    every: Annotated[tuple[PositiveInt, ...], AsList] = (8000, 50_000)
    episodes: int = Field(10, ge=1, le=1000)
    backgrounds: Annotated[tuple[str, ...], AsList] = ()


class LogConfig(Section):
    every: PositiveInt = 1000
    tensorboard: bool = False


class Settings(Section):
    env: EnvConfig = EnvConfig()
    agent: AgentConfig = AgentConfig()
    train: TrainConfig = TrainConfig()
    eval: EvalConfig = EvalConfig()
    log: LogConfig = LogConfig()

    @property
    def agent_steps(self) -> int:
        return self.train.steps // self.env.action_repeat

    @property
    def last_step(self) -> int:
        """The simulator step at which a run ends: `train.steps`, cut to whole agent steps."""
        return self.agent_steps * self.env.action_repeat

    @property
    def replay_size(self) -> int:
        """The most transitions that replay will hold."""
        return min(self.train.replay_capacity, self.agent_steps)


class Background(Section):
    name: str
    source: str
    grayscale: bool = True
    floor: Literal["auto", "keep", "replace"] = "auto"
    dims: int = Field(32, ge=1, le=100_000)
    std: PositiveFloat = 1.0

    @property
    def is_video(self) -> bool:
        return self.source not in BUILT_IN_BACKGROUNDS

    @property
    def extra_state_dims(self) -> int:
        return self.dims if self.source == "noise" else 0

    def identity(self, clip_hashes: Mapping[str, str]) -> dict[str, Any]:
        """What decides its pictures: the options that are not at their default, and its source, or its clips' hash."""
        source = clip_hashes[self.source] if self.is_video else self.source
        return self.model_dump(exclude={"name"}, exclude_defaults=True) | {"source": source}


def held_out_hash(clip_set_hash: str) -> str:
    """The hash of a clip set's held-out clips. The set's own hash covers which those are."""
    return hashlib.sha256((clip_set_hash + HELD_OUT).encode()).hexdigest()


@dataclass(frozen=True)
class MethodCode:
    """Which code a method is. A user's file travels as `source`, so editing it cannot change a queued run."""

    use: str
    """A built-in's name, `package.module:Class`, or a file's absolute path with `:Class`."""
    version: str
    source: bytes | None = field(default=None, repr=False)

    @property
    def portable_name(self) -> str:
        """`use` without a file's path, which belongs to the machine."""
        return self.use if self.source is None else self.use.rpartition(":")[2]


class RunKey(NamedTuple):
    """A run's place in its suite."""

    task: str
    background: str
    method: str
    seed: int

    def __str__(self) -> str:
        return f"{self.task}/{self.background}/{self.method}/seed-{self.seed}"


Cell = tuple[str, str, str]
"""A task, a background and a method: all of a run's key but its seed."""

_NO_EFFECT_ON_NUMBERS: dict[str, Any] = {
    "log": True,
    "train": {"steps", "checkpoint_seconds", "keep_checkpoint"},
    "eval": {"backgrounds"},
}


@dataclass(frozen=True)
class RunSpec:
    """Everything that a run needs, apart from the machine."""

    key: RunKey
    settings: Settings
    background: Background
    code: MethodCode
    params: Mapping[str, Any]
    changed_params: frozenset[str]
    """The params that are not at their default."""
    eval_backgrounds: tuple[Background, ...] = ()

    @property
    def clip_set_names(self) -> set[str]:
        return {background.source for background in (self.background, *self.eval_backgrounds) if background.is_video}

    def config(self) -> dict[str, Any]:
        """The resolved config, as `--dry-run --json` prints it and `run.h5` keeps it."""
        return {
            **self.key._asdict(),
            **self.settings.model_dump(mode="json"),
            "use": self.code.portable_name,
            "params": dict(self.params),
            "background_options": self.background.model_dump(exclude={"name"}),
        }

    def identity(self, clip_hashes: Mapping[str, str]) -> dict[str, Any]:
        """What decides this run's numbers, by dotted key.

        Values at their default are left out, so a key that a later release adds leaves older runs' identity as it was.
        """
        source = self.background.source
        sections = self.settings.model_dump(mode="json", exclude=_NO_EFFECT_ON_NUMBERS, exclude_defaults=True)
        sections["params"] = {name: self.params[name] for name in sorted(self.changed_params)}
        sections["background_options"] = self.background.model_dump(exclude={"name", "source"}, exclude_defaults=True)
        return {
            **dotted(sections),
            "use": self.code.portable_name,
            "method_version": self.code.version,
            "background_source": clip_hashes[source] if self.background.is_video else source,
        }


def last_step_of(config: Mapping[str, Any]) -> int:
    """`Settings.last_step`, from a stored config."""
    return config["train"]["steps"] - config["train"]["steps"] % config["env"]["action_repeat"]


def dotted(sections: Mapping[str, Any]) -> dict[str, Any]:
    """{"train": {"steps": 1}} as {"train.steps": 1}. Entries that are not sections are dropped."""
    return {
        f"{section}.{key}": value
        for section, values in sections.items()
        if isinstance(values, Mapping)
        for key, value in values.items()
    }
