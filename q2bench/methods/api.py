"""What a method is written with."""

from q2bench.methods.base import Loss, Method, Objective, Setup
from q2bench.methods.batch import Batch
from q2bench.methods.maths import Pairs, huber, l1, one_sided
from q2bench.methods.params import MethodParams
from q2bench.networks import MLP, Target

__all__ = [
    "MLP",
    "Batch",
    "Loss",
    "Method",
    "MethodParams",
    "Objective",
    "Pairs",
    "Setup",
    "Target",
    "huber",
    "l1",
    "one_sided",
]
