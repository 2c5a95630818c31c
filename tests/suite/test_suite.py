"""Suite files: how they resolve, and how bad ones are refused."""

import re
from collections import Counter
from pathlib import Path

import pytest

from q2bench.config.settings import Settings
from q2bench.errors import InputError
from q2bench.methods.registry import BUILT_INS
from q2bench.suite.resolve import load_suite
from q2bench.suite.schema import SHIPPED
from tests.helpers import write

GRID = {"tasks": "[walker-walk]", "backgrounds": "[clean]", "methods": "[sac, q2]", "seeds": "1"}


def suite_text(more="", **grid):
    return "".join(f"{key}: {value}\n" for key, value in (GRID | grid).items() if value) + more


def load(more="", settings=(), only=(), **grid):
    return load_suite(str(write("s.yaml", suite_text(more, **grid))), settings, only)


def configs(suite):
    return [spec.config() for spec in suite.runs]


def by_method(suite):
    return {spec.key.method: spec for spec in suite.runs}


def test_the_paper_suite_is_appendix_c():
    runs = load_suite("paper").runs
    both, clean = ["sac", "q2", "mico", "dbc", "dbc-normed"], ["mico-sa", "q2-a"]
    cells = [(b, m) for b in ("clean", "driving_car") for m in both] + [("clean", m) for m in clean]
    assert Counter((spec.key.background, spec.key.method) for spec in runs) == dict.fromkeys(cells, 80)
    assert [spec.key.seed for spec in runs] == [seed for seed in range(10) for _ in range(96)]
    for spec in runs:
        task, method = spec.key.task, spec.key.method
        repeat = {"cheetah-run": 4, "cartpole-swingup_sparse": 4, "pendulum-swingup": 8}.get(task, 2)
        assert spec.settings == Settings(env={"action_repeat": repeat})
        changed = {}
        if task in ("finger-spin", "walker-walk") and method in ("q2", "q2-a"):
            changed["actor_interval"] = 2
        if task == "cartpole-swingup_sparse" and method in ("mico", "mico-sa", "q2", "q2-a"):
            changed["loss_scale"] = 1e-5
        assert {name: spec.params[name] for name in spec.changed_params} == changed


def test_paper_fast_differs_from_paper_by_its_two_shortcuts_alone():
    expected = configs(load_suite("paper", ["env.render=fast", "params.pairs=8"]))
    assert configs(load_suite("paper-fast")) == expected


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.yaml")), ids=lambda path: path.stem)
def test_a_shipped_suite_loads_by_name_and_by_path(path):
    assert configs(load_suite(path.stem)) == configs(load_suite(str(path)))


def test_smoke_has_every_method():
    assert set(by_method(load_suite("smoke"))) == set(BUILT_INS)


def test_later_wins():
    layers = {
        "base": "train: {batch_size: 10}\n",
        "base override": "overrides: [{set: {train.batch_size: 20}}]\n",
        "own": "train: {batch_size: 30}\n",
        "own override": "overrides: [{set: {train.batch_size: 40}}]\n",
        "variant": "[{use: sac, set: {train.batch_size: 50}}]",
        "option": "train.batch_size=60",
    }
    sizes = []
    for number in range(7):
        used = dict.fromkeys(layers, "") | dict(list(layers.items())[:number])
        write("base.yaml", "name: base\n" + used["base"] + used["base override"])
        text = "extends: base.yaml\n" + used["own"] + used["own override"]
        suite = load(text, settings=list(filter(None, [used["option"]])), methods=used["variant"] or "sac")
        sizes.append(suite.runs[0].settings.train.batch_size)
    assert sizes == [128, 10, 20, 30, 40, 50, 60]


def test_extends_brings_overrides_which_reach_variants_but_not_the_grid():
    methods = "[sac, q2-a, {name: light, use: q2, params: {pairs: 8}}]"
    suite = load("extends: paper", tasks="cartpole-swingup_sparse", backgrounds="driving_car", methods=methods)
    runs = by_method(suite)
    assert (suite.name, list(runs)) == ("s", ["sac", "q2-a", "light"])
    assert runs["sac"].settings.env.action_repeat == 4
    assert (runs["light"].params["loss_scale"], runs["light"].params["pairs"]) == (1e-5, 8)


def test_params_reach_the_methods_that_declare_them():
    runs = by_method(load("overrides: [{set: {params.weight: 0.5}}]", ["params.pairs=4"], methods="[sac, mico, q2]"))
    assert runs["sac"].params == {}
    assert runs["mico"].params == {"weight": 0.5, "clamp_target": False, "loss_scale": 1, "beta": 0.1}
    assert (runs["q2"].params["weight"], runs["q2"].params["pairs"]) == (0.5, 4)


def test_a_sweep_is_a_product_named_by_its_values_as_typed():
    named = '{name: "w{weight}-{agent.lr}", use: q2, sweep: {params.weight: [0.10, 1], agent.lr: [1e-3, 3e-4]}}'
    runs = by_method(load(methods=f"[{named}, {{use: mico, sweep: {{params: {{beta: [1, 2]}}}}}}]"))
    assert list(runs) == ["w0.10-1e-3", "w0.10-3e-4", "w1-1e-3", "w1-3e-4", "mico-beta=1", "mico-beta=2"]
    assert (runs["w0.10-3e-4"].params["weight"], runs["w0.10-3e-4"].settings.agent.lr) == (0.1, 3e-4)


SWEPT = '{name: "sac-{lr}", use: sac, sweep: {agent.lr: [0.0003, 0.01]}, label: "SAC, lr {lr}"}'


@pytest.mark.parametrize(
    "methods",
    [
        SWEPT,
        "{name: only, use: sac, sweep: {agent.lr: [0.01]}}",
        "{name: lr-1e-2, use: sac, set: {agent.lr: 0.01}}",
        "{use: sac, set: {agent.lr: 0.01}, label: 'SAC at 0.01'}",
        "sac, {name: fast, use: sac, set: {agent.lr: 0.01}}",
    ],
)
def test_set_may_not_replace_what_a_name_or_a_label_stands_for(methods):
    with pytest.raises(InputError, match=r"--set agent.lr=0.001: \S+ stands for agent.lr = 0.0.* \(s.yaml:3\)"):
        load(methods=f"[{methods}]", settings=["agent.lr=0.001"])


def test_set_reaches_what_no_name_stands_for_and_a_sweep_that_only_leaves_out_keeps_its_values():
    suite = load("", ["agent.lr=0.001"], ["method=q2"], methods=f"[{SWEPT}, {{use: q2, set: {{agent.lr: 2}}}}]")
    assert [spec.settings.agent.lr for spec in suite.runs] == [0.001]
    assert suite.resolver.spec(("walker-walk", "clean", "sac-0.01"), ["agent.lr=0.001"]).settings.agent.lr == 0.01


def test_exclude_and_only_match_the_name_and_not_the_use():
    grid = {"methods": "[q2, {name: light, use: q2}, sac]", "seeds": "[4, 2, 7]"}
    suite = load("exclude: [{method: q2, seed: 2}]", only=["method=Q²", "method=light", "seed=2,4"], **grid)
    assert [spec.key[2:] for spec in suite.runs] == [("q2", 4), ("light", 4), ("light", 2)]
    assert len(suite.all_keys) == 8


def test_an_override_applies_where_all_its_axes_match():
    override = "overrides: [{when: {task: cheetah-run, background: colour}, set: {train: {batch_size: 256}}}]"
    backgrounds = "[cars, {name: colour, source: cars, grayscale: false, floor: keep}]"
    suite = load(override, tasks="[walker-walk, cheetah-run]", backgrounds=backgrounds, methods="sac")
    assert [spec.settings.train.batch_size for spec in suite.runs] == [128, 128, 128, 256]
    assert suite.runs[1].background.model_dump(exclude_defaults=True) == {
        "name": "colour",
        "source": "cars",
        "grayscale": False,
        "floor": "keep",
    }


def test_held_out_clips_keep_the_options_of_the_background_that_they_are_named_for():
    backgrounds = "[{name: colour, source: cars, grayscale: false}]"
    spec = load("eval: {backgrounds: [Clean, cars:held-out, Colour:Held_Out]}", backgrounds=backgrounds).runs[0]
    assert [(each.name, each.source, each.options()["grayscale"]) for each in spec.eval_backgrounds] == [
        ("clean", "clean", True),
        ("cars:held-out", "cars:held-out", True),
        ("colour:held-out", "cars:held-out", False),
    ]


CLEAN = suite_text("agent: {lr: 0.0003, center_pixels: false}\ntrain: {steps: 500000, batch_size: 10}\n")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *[("500000", typed) for typed in ("5e5", "500k", "500K", "0.5M", "500_000", "5.0e+5", "'500000'")],
        *[("0.0003", typed) for typed in ("3e-4", "3e−4", "0.0003, encoder_tau: None", "0.0003, strides: [2,2,2,1]")],
        ("500000", '"500k"'),
        ("[sac, q2]", "[“sac”, ‘q2’]"),
        ("batch_size: 10", "batch_size: 010"),
        ("batch_size", "Batch-Size"),
        ("false", "no"),
        ("false", "FALSE"),
        *[
            ("[walker-walk]", typed)
            for typed in ("walker_walk", "[Walker-Walk]", "[walker walk,]", "\n  - walker-walk\n  -")
        ],
        ("[sac, q2]", "SAC, Q²"),
        ("[sac, q2]", "[{name: sac}, {use: Q2, params: }]"),
        ("[sac, q2]", "[{name: SAC}, {name: Q², use: q2}]"),
        ("[clean]", "Clean"),
        ("[clean]", "{name: CLEAN}"),
        ("train: {steps: 500000,", "x-long: &long {steps: 500k}\ntrain: {<<: [*long, {steps: 9}],"),
        ("seeds: 1", "Seeds: [0]"),
        ("train: {steps: 500000,", "train: {<<: {steps: 500000, batch_size: 3},"),
        ("agent: {lr: 0.0003,", "env: {image_size: &n 84}\neval:\nagent: {lr: 0.0003,"),
        ("\n", "\r\n"),
        ("tasks", "\ufeff# A title\n\n---\ntasks"),
    ],
)
def test_a_suite_as_people_type_it_resolves_like_a_clean_one(old, new):
    assert old in CLEAN
    Path("typed.yaml").write_bytes(CLEAN.replace(old, new).encode())
    assert configs(load_suite("typed.yaml")) == configs(load_suite(str(write("clean.yaml", CLEAN))))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_resaved_suite_resolves_like_a_clean_one(encoding, newline):
    Path("saved.yaml").write_text(CLEAN.replace("q2", "Q²"), encoding=encoding, newline=newline)
    assert configs(load_suite("saved.yaml")) == configs(load_suite(str(write("clean.yaml", CLEAN))))


def test_names_that_look_like_numbers_stay_text():
    suite = load("name: 1.10", backgrounds="[2024, 500k]", methods="[{name: 010, use: sac}]")
    assert (suite.name, [spec.key[1:3] for spec in suite.runs]) == ("1.10", [("2024", "010"), ("500k", "010")])


def test_names_may_be_in_any_script_and_either_unicode_form():
    suite = load("name: cafe\u0301\nextends: Paper", backgrounds="[सड़क, 道路]")
    assert (suite.name, {key.background for key in suite.all_keys}) == ("caf\u00e9", {"सड़क", "道路"})


BOMB = "env:\n  a0: &a0 [x, x, x, x]\n" + "".join(f"  a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 12))
STATE = "env: {observation: state}\n"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"more": "trian: {steps: 5}"}, "s.yaml:5: unknown key 'trian'. Did you mean 'train'?"),
        ({"more": "train:\n  stepz: 5"}, "s.yaml:6: unknown setting 'train.stepz'. Did you mean 'train.steps'?"),
        ({"more": "agent: {batch_size: 5}"}, "Did you mean 'train.batch_size'?"),
        ({"more": "agent: {lr:3e-4}"}, "s.yaml:5: write 'lr:3e-4' with a colon and a space"),
        ({"more": "agent:\n  lr: 0\n  <<:\n    lr: 1"}, "s.yaml:6: agent.lr is 0"),
        ({"more": "train: {replay_capacity: 100.000}"}, "Write it as 100_000, or as 100."),
        (
            {"more": "eval: {backgrounds: [cars: held-out]}"},
            "s.yaml:5: eval.backgrounds is [{'cars': 'held-out'}]",
        ),
        ({"more": "eval: {backgrounds: cars:test}"}, "eval.backgrounds: 'cars:test' is no background"),
        ({"more": "eval: {backgrounds: noise:held-out}"}, "'noise' is not a clip set"),
        ({"backgrounds": "[cars:held-out]"}, "s.yaml:2: held-out clips are not for training"),
        (
            {"methods": "\n- {name: a, use: q2}\n- {name: A, use: sac}"},
            "s.yaml:5: the method 'A' is listed twice, first",
        ),
        ({"seeds": "1,000"}, "seeds must be a count"),
        ({"more": "env: " + "[" * 40 + "]" * 40}, "Flatten it"),
        ({"more": "env: [" + "1," * 200_000 + "]"}, "more than 200,000 keys and values"),
        ({"more": "seeds: 3"}, "s.yaml:5: 'seeds' is already given on line 4"),
        ({"more": "agent:\n  discount: 1"}, "s.yaml:6: agent.discount is 1, but should be less than 1"),
        ({"more": "agent: {lr: .nan}"}, "s.yaml:5: agent.lr is '.nan'"),
        ({"more": "agent: {lr: 1e999}"}, "should be a finite number"),
        ({"more": "train: {steps: 12:00:00}"}, "train.steps is '12:00:00', but should be a whole number."),
        ({"more": "eval: {probes: null}"}, "eval.probes is empty, but should be true or false, or text."),
        ({"more": "agent: {lr: fast}"}, "agent.lr is 'fast', but should be a number."),
        ({"more": "train: {steps: true}"}, "train.steps is True"),
        ({"more": "train: {steps: 500,000}"}, "Write numbers without commas"),
        ({"more": "train:\n  steps: 500 000"}, "s.yaml:6: train.steps is 500 000. Write numbers without commas or"),
        ({"more": "eval: {every: [12,500, 50k]}"}, "s.yaml:5: 12,500 may be one number or two"),
        ({"methods": "[{use: q2, sweep: {params.weight: [0,01]}}]"}, "s.yaml:3: 0,01 may be one number or two"),
        ({"methods": "[{use: q2, sweep: {params.weight: 0.1, 1}}]"}, "lists in square brackets"),
        ({"more": "eval: {every: true}"}, "eval.every is True"),
        ({"more": "train: {checkpoint_seconds: 5m}"}, "train.checkpoint_seconds is '5m'"),
        ({"more": "extends: ~base.yaml"}, "there is no suite file ~base.yaml"),
        ({"more": "overrides: [{when: {task: []}, set: {agent.lr: 1}}]"}, "s.yaml:5: 'task' lists nothing"),
        ({"more": "exclude: [{method: q2, task: }]"}, "s.yaml:5: 'task' lists nothing"),
        ({"more": "train: {steps: }"}, "train.steps is empty"),
        ({"more": "train: 5"}, "s.yaml:5: 'train' must hold keys with values"),
        ({"more": "env: {render: best}"}, "should be 'exact', 'fast' or 'draft'"),
        ({"more": "train: {steps: 2000}"}, "s.yaml: for sac on walker-walk: the agent would never learn"),
        ({"more": "env:\n\timage_size: 5"}, "s.yaml:6: this is not valid YAML"),
        ({"more": "env:\n\timage_size: 5"}, "plain spaces and no tabs"),
        ({"more": "extends: papr"}, "s.yaml:5: there is no suite file papr"),
        ({"more": "extends: s.yaml"}, "in a circle"),
        ({"more": "name: ../up"}, "s.yaml:5: '../up' cannot be a name"),
        ({"more": "overrides: [{when: {task: cheetah-run}, set: {agent.lr: 1}}]"}, "matches no run"),
        ({"more": "overrides: [{when: {method: [q2, mco]}, set: {agent.lr: 1}}]"}, "Did you mean 'mico'?"),
        ({"more": "overrides: [{when: {method: sac}, set: {params.pairs: 1}}]"}, "not among the params of sac"),
        ({"more": "overrides: [{when: {method: sac}}]"}, "'set' is missing"),
        ({"more": "overrides: [{set: {agent.lr: 1, agent: {lr: 2}}}]"}, "agent.lr is set twice"),
        ({"more": "exclude: [{method: q3}]"}, "s.yaml:5: the suite has no method 'q3'"),
        ({"more": "exclude: [{task: walker-walk}]"}, "removes every run"),
        ({"more": STATE, "backgrounds": "shapes"}, "'shapes' needs pixels"),
        ({"more": STATE + "agent: {random_shift: 4}"}, "s.yaml: for sac on walker-walk: agent.random_shift needs"),
        ({"more": STATE + "eval: {backgrounds: noise}"}, "not as wide"),
        ({"more": BOMB}, "Use fewer aliases"),
        ({"more": "env: &loop {a: *loop}"}, "Use fewer aliases"),
        ({"more": "env: " + "[" * 5000 + "]" * 5000}, "nest"),
        ({"more": "#" * 1_000_001}, "bytes at most"),
        ({"tasks": ""}, "the suite has no tasks. Add a line such as 'tasks: [walker-walk]'"),
        ({"tasks": "[walker-wlak]"}, "s.yaml:1: unknown task 'walker-wlak'. Did you mean 'walker-walk'?"),
        ({"tasks": "[walker-walk, Walker_Walk]"}, "listed twice"),
        ({"backgrounds": "[{source: clean, floor: keep}]"}, "a background on 'clean' has no key 'floor'"),
        ({"backgrounds": "[{source: noise, dims: 4}]"}, "which pixels do not use"),
        ({"backgrounds": "[{source: shapes, floor: hide}]"}, "should be 'auto', 'keep' or 'replace'"),
        ({"backgrounds": "[{grayscale: false}]"}, "neither a name nor a source"),
        ({"backgrounds": "[{name: clean, source: shapes}]"}, "is a built-in background"),
        ({"methods": "[miko]"}, "s.yaml:3: unknown method 'miko'. Did you mean 'mico'?"),
        ({"methods": "[{name: sac, use: q2}]"}, "is a built-in method"),
        ({"methods": "[{name: =1+1, use: q2}]"}, "cannot be a name"),
        ({"methods": "[{use: q2, pairs: 8}]"}, "unknown key 'pairs'. Did you mean 'params'?"),
        ({"methods": "[{use: q2, params: {pars: 8}}]"}, "Did you mean 'pairs'?"),
        ({"methods": "[{use: q2, params: {pairs: 0}}]"}, "should be greater than 0, or 'all'"),
        ({"methods": "[{name: a, use: q2, sweep: {params.weight: [1, 2]}}]"}, "needs a {placeholder}"),
        ({"methods": "[{name: 'a{w}', use: q2, sweep: {params.weight: [1]}}]"}, "Use one of: {params.weight}"),
        ({"methods": "[drq-v2, {use: sac, sweep: {backbone.noise_end: [0, 1]}}]"}, "has no setting 'noise_end'"),
        ({"methods": "[./gone.py:Mine]"}, "there is no file"),
        ({"methods": "[gone.module:Mine]"}, "there is no module 'gone.module'"),
        ({"seeds": "0"}, "seeds must be a count"),
        ({"seeds": "0..4"}, "seeds must be a count"),
        ({"seeds": "[1, -1]"}, "seeds must be a count"),
        ({"seeds": "[1, 1]"}, "listed twice"),
        ({"seeds": "1e9"}, "the limit is 100,000"),
        ({"settings": ["train.steps"]}, "--set train.steps: write it as KEY=VALUE"),
        ({"settings": ["steps=5"]}, "Did you mean 'train.steps'?"),
        ({"settings": ["params.beta=1"]}, "not among the params of sac, q2"),
        ({"only": ["method=dbc"]}, "--only: the suite has no method 'dbc'. Choose from: sac, q2."),
        ({"only": ["q2"]}, "--only q2: write it as KEY=VALUE"),
    ],
    ids=lambda value: value[:50] if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_place_and_its_remedy(change, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(**change)


@pytest.mark.parametrize(("content", "message"), [(b"", "not a suite"), ("# é".encode("latin-1"), "Save it as UTF-8")])
def test_a_file_that_is_no_suite(content, message):
    Path("s.yaml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_suite("s.yaml")


@pytest.mark.parametrize(
    ("override", "message"),
    [("{set: {params.wieght: 0.1}}", "'weight'"), ("{when: {task: walker-wlak}, set: {agent.lr: 1}}", "'walker-walk'")],
)
def test_a_misspelling_in_an_extended_file_is_refused(override, message):
    write("base.yaml", f"overrides: [{override}]")
    with pytest.raises(InputError, match=rf"base\.yaml:1: .*Did you mean {message}"):
        load("extends: base.yaml")


def identity(*settings, hashes=None, **grid):
    return (
        load(settings=settings, **{"methods": "q2", "backgrounds": "cars"} | grid)
        .runs[0]
        .identity(hashes or {"cars": "a"})
    )


def test_identity_leaves_out_what_cannot_change_the_numbers():
    harmless = ["train.steps=1e6", "train.checkpoint_seconds=1", "train.keep_checkpoint=true", "log.every=5"]
    assert identity(*harmless, "eval.backgrounds=clean", "agent.lr=3e-4", "params.weight=1") == identity()
    assert identity(backgrounds="[{name: cars, source: renamed}]", hashes={"renamed": "a"}) == identity()


def test_identity_holds_all_that_can():
    changes = ["agent.lr=1e-3", "env.render=draft", "train.batch_size=64", "eval.episodes=5", "params.pairs=8"]
    identities = [identity(), *map(identity, changes), identity(hashes={"cars": "b"}), identity(methods="q2-a")]
    identities.append(identity(backgrounds="[{source: cars, grayscale: false}]"))
    assert len(set(map(str, identities))) == len(identities)
