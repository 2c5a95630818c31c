"""SAC alone: the critic's loss is all that shapes the encoder."""

from q2bench.config import Section
from q2bench.methods.base import Method, Objective


class SAC(Method):
    Params = Section

    def objectives(self) -> list[Objective]:
        return []
