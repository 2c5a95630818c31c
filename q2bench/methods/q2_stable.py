"""Q² with a distance that levels off at its bound B, so that pushing near pairs apart leaves far pairs where they are.

d(u, v) = B (1 − exp(−‖u − v‖₁ / B)) stands for ‖u − v‖₁ on both sides of L_φ. See docs/studies/bound.
"""

from torch import Tensor

from q2bench.methods.q2 import Q2


class Q2Stable(Q2):
    def distance_of(self, length: Tensor) -> Tensor:
        return -self.bound * (-length / self.bound).expm1()
