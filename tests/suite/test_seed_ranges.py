"""Seeds as ranges."""

import pytest

from q2bench import load_suite
from q2bench.errors import InputError
from tests.helpers import tiny_suite
from tests.records import command, put_grid


def seeds(text, only=(), more=""):
    return [spec.key.seed for spec in load_suite(str(tiny_suite(seeds=text, more=more)), only=only).runs]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("100-102", [100, 101, 102]), ("[0-1, 7]", [0, 1, 7]), ("7, 0 - 1", [7, 0, 1]), ("3–4", [3, 4]), ("5-5", [5])],
)
def test_in_a_suite(text, expected):
    assert seeds(text) == expected


def test_in_only_and_exclude(no_figures):
    assert seeds("100-109", ["seed=102-104,109"], "exclude: {seed: 103-104}") == [102, 109]
    assert seeds("100-102", ["seed=101-4000000000"]) == [101, 102]
    assert seeds("[1, 1_234]", ["seed=1_234"]) == [1234]
    put_grid(seeds=4)
    assert "2 tasks × 2 seeds" in command("report", "results", "--reps=100", "--only=seed=0-2", "--exclude=seed=0-0")


@pytest.mark.parametrize(
    ("text", "only", "message"),
    [
        ("9-3", [], "run backwards. Write them as 3-9"),
        ("0-4000000000", [], "the limit is 100,000 runs"),
        ("[0-3, 2]", [], "the seed '2' is listed twice"),
        ("3", ["seed=0 2"], "no seed"),
        ("3", ["seed=5-9"], "no seed '5-9'"),
        ("3", ["seed=2-0"], "--only: the seeds 2-0 run backwards"),
    ],
)
def test_a_bad_range_is_refused(text, only, message):
    with pytest.raises(InputError, match=message):
        seeds(text, only)
