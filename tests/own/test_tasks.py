"""Tasks from Gymnasium and from users' files."""

from itertools import count
from pathlib import Path

import numpy as np
import pytest

import q2bench
from q2bench.campaign.preflight import try_out
from q2bench.envs.env import Env
from q2bench.errors import InputError
from q2bench.results.record import RECORD, Status, has_checkpoint, read_record, write_record
from tests import helpers
from tests.helpers import HERE, make_spec, numbers_of, train_here, write

HOPPER = {"name": "hopper", "gym": "Hopper-v5", "returns": [0, 3500]}
SHORT = {"env.action_repeat": 1, "train.steps": 60, "eval.every": 30, "eval.episodes": 3, "log.every": 20}


def own(parts, name, **more):
    return {"use": f"{parts}:{name}", "returns": [-12, 0], **more}


def played(task, background="clean", steps=8, **env):
    spec = make_spec("sac", SHORT | {f"env.{k}": v for k, v in env.items()}, task, background)
    with Env(spec.task, spec.settings.env, spec.background, {}) as env:
        return np.array([env.reset(3), *(env.step(np.full(env.action_dim, -1.0)).frame for _ in range(steps))])


def test_a_gymnasium_task_gives_its_own_states_rewards_and_endings_at_the_actions_full_range():
    import gymnasium

    ours = q2bench.make_env({"gym": "InvertedPendulum-v5", "returns": [0, 1000]}, observation="state", seed=0)
    theirs = gymnasium.make("InvertedPendulum-v5")
    ours.reset()
    theirs.reset()
    data = ours._env.simulator.scene()
    theirs.unwrapped.set_state(data.qpos, data.qvel)
    terminated = False
    while not terminated:
        state, reward, terminated, truncated, _ = ours.step(np.float32([0.25]))
        expected = theirs.step(np.float32([0.75]))
        np.testing.assert_allclose(state, expected[0], rtol=1e-5)
        assert (reward, terminated, truncated) == expected[1:4]


def test_a_time_limit_is_no_termination():
    env = q2bench.make_env({"gym": "Pendulum-v1", "returns": [-1, 0], "time_limit": 250}, observation="state")
    env.reset()
    endings = [env.step(np.float32([0]))[2:4] for _ in range(250)]
    assert endings == [(False, False)] * 249 + [(False, True)]


@pytest.mark.parametrize("task", [HOPPER, {"gym": "InvertedPendulum-v5", "returns": [0, 1000]}], ids=str)
def test_a_backdrop_stands_behind_gymnasiums_scene_which_moves(task, parts):
    frames = played(task, {"use": f"{parts}:Plain", "params": {"red": 99}}, image_size=64)
    is_backdrop = (frames.transpose(0, 2, 3, 1) == (99, 0, 200)).all(-1)
    assert 0.3 < is_backdrop.mean() < 0.995
    assert (is_backdrop[0] != is_backdrop[-1]).any()


@pytest.mark.slow
def test_a_manipulation_task_which_compiles_each_episode_anew_follows_its_seed():
    task = {"name": "reach", "use": "dm_control.manipulation:load", "returns": [0, 250]}
    task["params"] = {"environment_name": "reach_site_features"}
    spec = make_spec("sac", SHORT, task, "shapes")
    assert (spec.task.episode_steps, spec.task.action_dim) == (250, 9)
    with Env(spec.task, spec.settings.env, spec.background, {}) as env:
        first, other, again = ((env.reset(seed), env.step(np.ones(9)).frame)[1] for seed in (0, 1, 0))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.slow
def test_a_task_with_cameras_of_its_own_is_told_to_turn_them_off():
    task = "{use: 'dm_control.manipulation:load', params: {environment_name: reach_duplo_vision}, returns: [0, 250]}"
    refusal = helpers.q2bench("run", helpers.tiny_suite(tasks=task), "--dry-run", status=2, cold=True, MUJOCO_GL="off")
    assert "take `_features` in place of `_vision`" in refusal.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("discrete", "need a Box"),
        ("unbounded", "unbounded"),
        ("endless", "Add `time_limit"),
        ("blind", "no single RGB"),
    ],
)
def test_an_unfit_environment_gets_one_message(parts, change, message):
    with pytest.raises(InputError, match=message):
        try_out(
            Path("s.yaml"),
            [make_spec("sac", SHORT, own(parts, "altered", params={"change": change}))],
            Path(),
            HERE.backend,
        )


@pytest.mark.parametrize(
    ("task", "background", "message"),
    [
        (own(Path(__file__).with_name("parts.py"), "Home"), "shapes", "draws itself"),
        ({"gym": "Reacher-v5", "returns": [-1, 0]}, {"source": "clean", "camera": True}, "camera .* does not show"),
        (HOPPER, {"source": "shapes", "colour": True}, "colour .* does not show"),
    ],
    ids=["no scene", "no camera", "no material"],
)
def test_a_background_that_cannot_work_gets_one_message(task, background, message):
    with pytest.raises(InputError, match=message):
        try_out(Path("s.yaml"), [make_spec("sac", SHORT, task, background)], Path(), HERE.backend)


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("Hopper-v5", r"\{gym: Hopper-v5"),
        ({"gym": "Hopper-v5"}, "returns that score 0 and 1"),
        ({"gym": "Hoper-v5", "returns": [0, 1]}, "Did you mean: `Hopper`"),
        (HOPPER | {"returns": [0, 3, 500]}, "two numbers"),
        (HOPPER | {"name": "Walker_Walk"}, "another name"),
        (HOPPER | {"params": {"legs": 2}}, "legs"),
        ({"name": "walker-walk", "returns": [0, 1]}, "with `gym` or `use`"),
    ],
    ids=str,
)
def test_a_faulty_entry_gets_one_message(task, message):
    with pytest.raises(InputError, match=message):
        make_spec(task=task)


def test_a_file_whose_edits_would_go_unnoticed_is_refused(monkeypatch):
    monkeypatch.syspath_prepend(write("my_envs.py", "").resolve().parent)
    with pytest.raises(InputError, match="`use: my_envs:make`"):
        make_spec(task={"gym": "my_envs:Home-v0", "returns": [0, 1]})
    with pytest.raises(InputError, match=r"params\.xml_file names a file"):
        make_spec(task=HOPPER | {"params": {"xml_file": str(write("hopper.xml", ""))}})
    assert make_spec(task=HOPPER | {"gym": "gymnasium.envs:Hopper-v5"}).task.action_dim == 3


def test_a_method_may_not_look_further_ahead_than_the_task_lets_an_episode_last(parts):
    with pytest.raises(InputError, match="an episode has 1"):
        make_spec("sac", SHORT | {"agent.n_step": 2}, own(parts, "Home", params={"patience": 1}))


def test_no_bound_is_guessed(parts):
    with pytest.raises(InputError, match="`rewards: "):
        make_spec("q2-stable", SHORT, own(parts, "Home"))
    assert (
        make_spec("q2-stable", SHORT | {"env.action_repeat": 2}, own(parts, "Home", rewards=[-3, -1])).reward_span == 6
    )


def test_the_code_and_params_are_in_the_identity_and_the_scale_is_not(parts):
    def identity(**more):
        return make_spec("sac", SHORT, own(parts, "Home") | more).identity({})

    before = identity()
    assert identity(returns=[0, 1], label="Home") == before != identity(params={"patience": 5})
    assert identity(rewards=[-1, 0]) == before
    first, second = (make_spec("q2-stable", SHORT, own(parts, "Home", rewards=[low, 0])) for low in (-1, -2))
    assert first.identity({}) != second.identity({})
    parts.write_text(parts.read_text().replace("-1.0, is_home", "-2.0, is_home"))
    assert identity() != before


@pytest.mark.parametrize(("name", "is_exact"), [("Home", True), ("Windy", False)])
def test_a_run_resumes_exactly_or_says_that_it_began_a_new_episode(parts, name, is_exact):
    spec = make_spec("q2", SHORT | {"agent.n_step": 3, "params.hidden_dim": 8}, own(parts, name))
    train_here(spec, "unbroken")
    for checks in (45, 17):
        asked = count()
        record = train_here(spec, "broken", stop_when=lambda: next(asked) == checks)  # noqa: B023
        assert record.status == Status.INTERRUPTED
        write_record(
            record.__class__(**vars(record) | {"provenance": [*record.provenance, {}]}), Path("broken", RECORD)
        )
    train_here(spec, "broken")
    record = read_record(Path("broken", RECORD))
    assert record.status == Status.FINISHED
    assert any("new_episode_at" in start for start in record.provenance) != is_exact
    assert (numbers_of("broken") == numbers_of("unbroken")) == is_exact
    assert record.eval.measures["length"].value == [-np.mean(returns) for returns in record.eval.returns]
    assert not has_checkpoint(Path("broken")), "its state cannot be restored, so it keeps nothing"
