"""What a run is: its settings, with Appendix C's general values as defaults, and its identity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from q2bench.background import Background
from q2bench.section import AsList, Section
from q2bench.tasks import EPISODE_STEPS, TASKS, Task

# The four convolutions leave nothing of a smaller image.
MIN_IMAGE_SIZE, MAX_IMAGE_SIZE = 31, 512
STRIDES, CONV_FILTERS = (2, 2, 2, 1), 32
MAX_HORIZON = 50
"""The most consecutive steps in a batch."""


def conv_sides(size: int, strides: Sequence[int]) -> list[int]:
    """The side of each 3 × 3 convolution's output."""
    return list(accumulate(strides, lambda side, stride: (side - 3) // stride + 1, initial=size))[1:]


class EnvConfig(Section):
    observation: Literal["pixels", "state"] = "pixels"
    image_size: int = Field(84, ge=MIN_IMAGE_SIZE, le=MAX_IMAGE_SIZE)
    frame_stack: int = Field(3, ge=1, le=16)
    action_repeat: int = Field(2, ge=1, le=EPISODE_STEPS)
    render: Literal["exact", "fast", "draft"] = "exact"
    camera: NonNegativeInt = 0
    crop_margin: int = Field(0, ge=0, le=MAX_IMAGE_SIZE)

    @property
    def frame_size(self) -> int:
        """As it is drawn and stored. The encoder takes a crop of `image_size`."""
        return self.image_size + self.crop_margin

    @property
    def stack(self) -> int:
        """Frames in an observation. A state is complete on its own."""
        return self.frame_stack if self.observation == "pixels" else 1


class AgentConfig(Section):
    backbone: str = "sac"
    hidden_dim: int = Field(1024, ge=1, le=16_384)
    latent_dim: int = Field(50, ge=2, le=16_384)
    latent_tanh: bool = True
    strides: Annotated[tuple[Annotated[int, Field(ge=1, le=4)], ...], AsList, Field(min_length=1, max_length=16)] = (
        STRIDES
    )
    lr: PositiveFloat = 3e-4
    tau: float = Field(0.005, gt=0, le=1)
    encoder_tau: float | None = Field(None, gt=0, le=1)
    n_step: int = Field(1, ge=1, le=MAX_HORIZON)
    discount: float = Field(0.99, ge=0, lt=1)
    initial_temperature: PositiveFloat = 0.1
    temperature_lr: PositiveFloat = 1e-4
    temperature_beta1: float = Field(0.5, ge=0, lt=1)
    update_interval: int = Field(1, ge=1, le=1000)
    actor_interval: PositiveInt = 1
    target_interval: PositiveInt = 1
    random_shift: int = Field(0, ge=0, le=MIN_IMAGE_SIZE - 1)
    center_pixels: bool = False
    joint_loss: bool = False
    isolated: bool = False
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
    wandb: bool = False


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


@dataclass(frozen=True)
class BackboneSpec:
    """What a run takes from its backbone's class, so that only resolving the suite has to load it."""

    revision: int = 1
    settings: Mapping[str, Any] = field(default_factory=dict)
    changed: frozenset[str] = frozenset()
    """The settings that are not at their default."""


@dataclass(frozen=True)
class MethodCode:
    """Which code a method is. A user's file travels as `source`, so editing it cannot change a queued run."""

    use: str
    """A built-in's name, `package.module:Class`, or a file's absolute path with `:Class`."""
    version: str
    source: bytes | None = field(default=None, repr=False)
    own_version: str = ""
    """Where `version` is what stored runs call the same code, the one that it would have."""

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
    backbone: BackboneSpec = BackboneSpec()

    @property
    def task(self) -> Task:
        return TASKS[self.key.task]

    @property
    def episode_length(self) -> int:
        """In agent steps."""
        return -(-self.task.episode_steps // self.settings.env.action_repeat)

    @property
    def reward_span(self) -> int:
        """r_max − r_min for one agent step."""
        return self.task.reward_span * self.settings.env.action_repeat

    @property
    def observation_shape(self) -> tuple[int, ...]:
        env = self.settings.env
        if env.observation == "pixels":
            return 3 * env.stack, env.frame_size, env.frame_size
        return (self.task.state_dim + self.background.extra_state_dims,)

    @property
    def needs_gl(self) -> bool:
        return self.settings.env.observation == "pixels" or self.task.has_terrain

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
            "background_options": self.background.options(),
            **({"backbone": dict(self.backbone.settings)} if self.backbone.settings else {}),
        }

    def identity(self, clip_hashes: Mapping[str, str]) -> dict[str, Any]:
        """What decides this run's numbers, by dotted key.

        Values at their default are left out, and so are first revisions, so a key that a later release adds
        leaves older runs' identity as it was.
        """
        background = self.background.identity(clip_hashes)
        source = background.pop("source")
        sections = self.settings.model_dump(mode="json", exclude=_NO_EFFECT_ON_NUMBERS, exclude_defaults=True)
        sections["params"] = {name: self.params[name] for name in sorted(self.changed_params)}
        sections["background_options"] = background
        sections["backbone"] = {name: self.backbone.settings[name] for name in sorted(self.backbone.changed)}
        return {
            **dotted(sections),
            "use": self.code.portable_name,
            "method_version": self.code.version,
            "background_source": source,
            **({"backbone_revision": self.backbone.revision} if self.backbone.revision != 1 else {}),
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
