"""One look for each method, in every figure and on the page."""

from collections.abc import Mapping
from itertools import chain, cycle, product
from typing import NamedTuple

from q2bench.methods.looks import LOOKS
from q2bench.names import fold

DASHES = {"solid": (), "dashed": (4, 1.5), "dotted": (1, 1.5), "dash-dot": (5, 1.5, 1, 1.5)}


class Style(NamedTuple):
    label: str
    colour: str
    dashes: tuple[float, ...]
    """In line widths, on and off. They tell methods apart once the colours run out."""


def method_styles(labels: Mapping[str, str]) -> dict[str, Style]:
    firsts = {fold(method): method for method in reversed(list(labels))}
    own = {firsts[name]: (colour, DASHES[line]) for name, (colour, line) in LOOKS.items() if name in firsts}
    looks = [(colour, dashes) for dashes, colour in product(DASHES.values(), dict(LOOKS.values()))]
    free = chain((look for look in looks if look not in own.values()), cycle(looks))
    return {method: Style(label, *(own.get(method) or next(free))) for method, label in labels.items()}
