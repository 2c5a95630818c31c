"""Scoring an agent, and when to."""

from collections.abc import Callable

from q2bench.agent.agent import Agent
from q2bench.config import RunSpec, Settings
from q2bench.envs.env import Env
from q2bench.seeds import Stream, derive_seed
from q2bench.training.episode import Episode


def crosses_grid(agent_step: int, repeat: int, every: int) -> bool:
    """Whether this is the last agent step at or before a multiple of `every` simulator steps."""
    return -agent_step * repeat % every < repeat


def evaluation_is_due(settings: Settings, agent_step: int) -> bool:
    on_grid = any(crosses_grid(agent_step, settings.env.action_repeat, every) for every in settings.eval.every)
    return on_grid or agent_step in (0, settings.agent_steps)


def evaluate(agent: Agent, env: Env, spec: RunSpec, on_step: Callable[[], None] = lambda: None) -> list[float]:
    """The return of each evaluation episode under the policy's mean action.

    The episodes depend on the run's seed alone, so every method meets the same ones, at every step.
    """
    returns = []
    for index in range(spec.settings.eval.episodes):
        episode = Episode(env, derive_seed(spec.key.seed, Stream.EVALUATION_EPISODE, index), spec.settings.env.stack)
        while not episode.over:
            episode.step(agent.act(episode.observation, explore=False))
            on_step()
        returns.append(episode.total_reward)
    return returns
