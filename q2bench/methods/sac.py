"""SAC alone: the critic's loss is all that shapes the encoder."""

from q2bench.methods.base import Method, Objective
from q2bench.section import Section


class SAC(Method):
    Params = Section

    def objectives(self) -> list[Objective]:
        return []
