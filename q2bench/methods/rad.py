"""RAD (Laskin et al., NeurIPS 2020): the backbone alone, on a random crop of o and of o′.

The crop is the setting `env.crop_margin`, which the registry gives it. It adds no loss.
"""

from q2bench.methods.api import Method, NoParams, Objective


class RAD(Method):
    Params = NoParams

    def objectives(self) -> list[Objective]:
        return []
