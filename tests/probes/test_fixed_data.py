"""Probes and fixed data, on a teacher's real episodes. There are fewer samples here than in the product."""

import shutil
from itertools import chain, compress, count
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import q2bench as api
from q2bench.backgrounds.background import Background
from q2bench.campaign.campaign import Campaign, needed_suites
from q2bench.errors import InputError
from q2bench.probes.measures import Probes
from q2bench.results.episodes import EPISODES, held_out, read_episodes, training_episodes
from q2bench.results.record import AGENT, RECORD, Status, read_record
from q2bench.suite.resolve import load_suite
from q2bench.training.offline import OfflineLearner
from tests.helpers import HERE, clip_set, numbers_of, train_here, write
from tests.records import command, run_here

TASK = "{name: pole, gym: InvertedPendulum-v5, returns: [0, 30], time_limit: 30}"
TEACHER = f"""
    tasks: [{TASK}]
    backgrounds: [shapes]
    methods: [sac]
    seeds: 1
    env: {{image_size: 32, frame_stack: 2, render: draft}}
    agent: {{hidden_dim: 16, latent_dim: 8}}
    train: {{steps: 260, initial_steps: 250, batch_size: 8}}
    eval: {{episodes: 1}}
"""
STUDENT = TEACHER.replace("steps: 260, initial_steps: 250", "data: teacher, updates: 12")
RUN = "pole/shapes/sac/seed-0"
pytestmark = pytest.mark.usefixtures("few_probe_samples")


def planned(text=STUDENT, *settings, name="student"):
    return Campaign.plan(load_suite(str(write(f"{name}.yaml", text)), settings))


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    suite = load_suite(str(write(folder / "teacher.yaml", TEACHER)), ["train.keep_checkpoint=true"])
    train_here(suite.runs[0], folder / "results/teacher" / RUN)
    return folder / "results"


@pytest.fixture
def teacher(taught):
    return Path(shutil.copytree(taught, "results"), "teacher", RUN)


def test_a_student_with_the_teachers_view_gets_the_teachers_replay_less_the_held_out_episodes(teacher):
    spec = planned().runs[0].spec
    replay = OfflineLearner(spec, {}, HERE).replay
    original = np.concatenate([np.load(file)["frames"] for file in teacher.glob("checkpoint/frames-*")])
    stored = torch.load(teacher / "checkpoint/state.pt")["state"]["learner"]["replay"]["arrays"]
    rows = np.load(teacher / EPISODES)
    is_kept = (np.cumsum(rows["first"]) % 5 > 0)[~rows["first"]]
    assert np.array_equal(replay.frames[replay.windows], original[stored["windows"][is_kept]])
    for name in ("actions", "rewards", "continues"):
        assert np.array_equal(getattr(replay, name), stored[name][is_kept])
    assert 0 < replay.continues.mean() < 1


def test_no_scored_episode_is_trained_on_though_two_runs_of_the_data_share_episodes(teacher):
    twin = planned(TEACHER.replace("[sac]", "[mico]"), "train.initial_steps=230", name="teacher").runs[0]
    train_here(twin.spec, twin.folder)
    spec = planned().runs[0].spec
    runs = read_episodes(spec.data)
    assert len(runs) == 2
    assert runs[0][4].tobytes() == runs[1][4].tobytes()
    assert any(len(run) % 5 for run in runs)
    scored = {each["seed"][0] for each in compress(chain(*runs), held_out(runs))}
    assert scored.isdisjoint(each["seed"][0] for each in training_episodes(spec.data, spec.settings.train))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("seeds: 1", "seeds: 2", "seed-1 has not finished"), ("steps: 260", "steps: 255", "went on to step 260")],
)
@pytest.mark.slow
def test_data_that_is_not_what_its_suite_says_is_refused(old, new, message):
    text = TEACHER.replace("episodes: 1", "episodes: 1, every: 255")
    run_here(write("teacher.yaml", text))
    run_here(write("teacher.yaml", text.replace(old, new)), "--only", "seed=0")
    with pytest.raises(InputError, match=message):
        planned()


@pytest.mark.parametrize(
    ("more", "settings", "only", "tasks"),
    [
        ("", [], [], ["finger-spin", "walker-walk"]),
        ("", [], ["task=walker-walk"], ["walker-walk"]),
        ("", ["eval.probes=false"], [], []),
        ("eval: {probes: false}", [], [], []),
        ("overrides: [{when: {task: finger-spin}, set: {eval.probes: false}}]", [], [], ["walker-walk"]),
        ("overrides: [{when: {method: q2}, set: {eval.probes: false}}]", [], ["method=q2"], []),
    ],
)
def test_a_teacher_is_trained_only_for_the_runs_that_use_it(more, settings, only, tasks):
    grid = "tasks: [finger-spin, walker-walk]\nbackgrounds: [clean]\nmethods: [sac, q2]\nseeds: 1\n"
    write("teacher.yaml", grid.replace(", q2", ""))
    write("probed.yaml", grid + "eval: {probes: ./teacher.yaml}")
    suite = load_suite(str(write("mine.yaml", f"extends: ./probed.yaml\n{grid}{more}")), settings, only)
    assert [spec.key.task for each in needed_suites(suite, Path("backgrounds")) for spec in each.runs] == tasks


def test_early_and_late_episodes_are_apart_and_replays_capacity_thins_them(teacher):
    def seeds(setting):
        spec = planned(STUDENT, setting).runs[0].spec
        return [each["seed"][0] for each in training_episodes(spec.data, spec.settings.train)]

    every, early, late = (seeds(f"train.episodes={which}") for which in ("all", "early", "late"))
    assert (every[: len(early)], every[-len(late) :]) == (early, late)
    assert 0.25 < len(early) / len(every) < 0.42
    assert 0.25 < len(late) / len(every) < 0.42
    assert 2 < len(seeds("train.replay_capacity=100")) < 0.6 * len(every)


@pytest.mark.slow
def test_a_run_on_fixed_data_counts_updates_resumes_and_continues_bit_for_bit(teacher):
    spec, asked = planned(STUDENT, "eval.every=5").runs[0].spec, count()
    record = train_here(spec, "unbroken")
    assert record.eval.step == record.eval.measures["probe/state"].step == [0, 5, 10, 12]
    assert record.frames["shapes"].shape == (32, 32, 3)
    drawn = {file: file.stat().st_mtime_ns for file in Path("results/student/.drawn").iterdir()}

    assert train_here(planned(STUDENT, "train.updates=7").runs[0].spec, "broken").status == Status.FINISHED
    ended = Path("broken", AGENT)  # It is removed when the run goes on.
    stopped = train_here(spec, "broken", stop_when=lambda: not ended.exists() and next(asked) == 2)
    assert (stopped.status, stopped.step) == (Status.INTERRUPTED, 9)
    assert (
        train_here(spec, "broken").eval.measures["probe/state"].value[-1]
        == record.eval.measures["probe/state"].value[-1]
    )
    assert numbers_of("broken")["weights"] == numbers_of("unbroken")["weights"]
    assert {file: file.stat().st_mtime_ns for file in Path("results/student/.drawn").iterdir()} == drawn


@pytest.mark.slow
def test_probes_are_replaced_only_on_request_and_the_run_can_then_go_on(teacher):
    run = planned().runs[0]
    train_here(run.spec, run.folder)
    shutil.copytree("results/teacher", "other")
    np.load(Path("other", RUN, EPISODES), mmap_mode="r+")["reward"][5] = 0.5
    command("probe", "results/student", "--data", "./other")
    with pytest.raises(InputError, match="To replace its probes"):
        command("probe", "results/student")
    longer = train_here(planned(STUDENT, "train.updates=14").runs[0].spec, run.folder)
    assert longer.eval.measures["probe/state"].step == [14]


def test_the_datas_hash_is_the_identity_wherever_it_lies(teacher):
    def identity(*settings):
        return planned(STUDENT, *settings).runs[0].spec.identity({})

    before = identity()
    shutil.copytree("results/teacher", "moved")
    assert identity("train.data=./moved") == identity("train.updates=99") == before
    np.load(teacher / EPISODES, mmap_mode="r+")["reward"][5] = 0.5
    assert identity() != before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (TASK, "walker-walk", "runs on pole, and none on walker-walk"),
        ("time_limit: 30", "time_limit: 31", "another pole"),
        ("render: draft", "action_repeat: 2", "action_repeat 1, and this suite 2"),
        ("batch_size: 8", "batch_size: 512", "a batch has 512"),
        ("data: teacher", "data: nobody", "no folder"),
        (", updates: 12", "", "go together"),
        ("InvertedPendulum-v5", "Pendulum-v1", "cannot be restored"),
    ],
)
def test_data_that_does_not_fit_gets_one_message(teacher, old, new, message):
    with pytest.raises(InputError, match=message):
        planned(STUDENT.replace(old, new))


def test_too_few_episodes_or_lost_ones_get_one_message():
    train_here(planned(TEACHER, "train.steps=30", "train.initial_steps=29").runs[0].spec, f"results/teacher/{RUN}")
    with pytest.raises(InputError, match="the probes need 10"):
        planned()
    Path("results/teacher", RUN, EPISODES).unlink()
    with pytest.raises(InputError, match="has not kept all of its episodes"):
        planned()


class Reader(nn.Linear):
    """An encoder that passes on some of an observation's numbers."""

    def __init__(self, columns):
        super().__init__(1, 1)
        self.columns = columns

    def forward(self, observations):
        return observations[:, self.columns]


def test_the_probes_tell_the_true_state_from_the_distractor(teacher):
    """From states, the observation is the true state with four numbers of noise after it."""
    suite = STUDENT.replace("[shapes]", "[{source: noise, dims: 4}]").replace("render: draft", "observation: state")
    spec = planned(suite).runs[0].spec
    probes = Probes(spec, spec.background, {}, lambda: None)
    state, noise = (probes.measure(Reader(columns)) for columns in (slice(4), slice(4, None)))
    assert [state[f"probe/{name}"] for name in ("state", "background", "denoising")] == pytest.approx(
        [1, 0, 1], abs=1e-3
    )
    assert [noise[f"probe/{name}"] for name in ("state", "background", "denoising")] == pytest.approx(
        [0, 1, 0], abs=0.25
    )
    assert state["supervised/probe/state"] == noise["supervised/probe/state"] != state["untrained/probe/state"]


def test_probes_are_scored_on_held_out_clips_and_on_episodes_that_no_student_trains_on(teacher):
    spec, (red, blue) = (
        planned().runs[0].spec,
        (np.full((3, 32, 32, 3), each, np.uint8) for each in ((99, 0, 0), (0, 0, 99))),
    )
    clips = clip_set(red).__class__(**vars(clip_set(red)) | {"held_out": clip_set(blue)})
    found = Probes(spec, Background(name="v", source="v", grayscale=False), {"v": clips}, lambda: None).samples
    assert found["observations"][:, 0, 0, 0, 0].tolist() == [99] * 120 + [0] * 40
    held = Background(name="v:held-out", source="v:held-out", grayscale=False)
    alone = Probes(spec, held, {"v": clips, "v:held-out": clips.held_out}, lambda: None).samples
    assert np.array_equal(alone["observations"], found["observations"])
    trained_on = np.concatenate([each["state"] for each in training_episodes(spec.data, spec.settings.train)])
    was_seen = [(state == trained_on).all(1).any() for state in found["state"]]
    assert was_seen == [True] * 120 + [False] * 40


@pytest.mark.slow
def test_probes_do_not_disturb_training_and_the_command_finds_the_same_later(teacher):
    online = TEACHER.replace("[sac]", "[mico]").replace(
        "steps: 260, initial_steps: 250", "steps: 30, initial_steps: 10"
    )
    plain, probed = (Path("results", name, RUN.replace("sac", "mico")) for name in ("plain", "probed"))
    train_here(planned(online, name="plain").runs[0].spec, plain)
    logged = train_here(
        planned(online, "eval.probes=teacher", "eval.every=10", name="probed").runs[0].spec, probed
    ).eval
    assert numbers_of(plain)["weights"] == numbers_of(probed)["weights"]

    def last(scores):
        return {name: series.value[-1] for name, series in scores.measures.items() if name.startswith("probe/")}

    assert len(planned(online, "eval.probes=true", name="plain").probes_due()) == 1
    command("probe", "results/plain")
    assert not planned(online, "eval.probes=true", name="plain").probes_due()
    on_random_actions = last(read_record(plain / RECORD).eval)
    command("probe", "results/plain", "--data", "results/teacher")
    assert last(read_record(plain / RECORD).eval) == last(logged) != on_random_actions
    assert last(logged).keys() - on_random_actions.keys() == {"probe/action"}
    assert api.load_results("results/plain", metric="probe/state").value.tolist() == [last(logged)["probe/state"]]

    other_seed = planned(online.replace("seeds: 1", "seeds: [1]"), "eval.probes=true", name="plain").runs[0]
    train_here(other_seed.spec, other_seed.folder)
    with pytest.raises(InputError, match="probed on different episodes"):
        api.load_results("results/plain", metric="probe/state")
