"""DrQ-v2 (Yarats, Fergus, Lazaric and Pinto, ICLR 2022): the `ddpg` backbone, 3-step returns and one random shift.

Those are settings, which the registry gives it. It adds no loss.
"""

from q2bench.methods.api import Method, NoParams, Objective


class DrQV2(Method):
    Params = NoParams

    def objectives(self) -> list[Objective]:
        return []
