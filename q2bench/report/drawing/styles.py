"""One look for each method, in every figure and on the page."""

from collections.abc import Iterable, Mapping
from itertools import chain, cycle, product
from typing import NamedTuple

from q2bench.names import fold

# Okabe and Ito's colour-blind-safe palette without its yellow, and three of Paul Tol's muted colours.
# A built-in method has its colour in every suite.
COLOURS = {
    "sac": "#444444",
    "q2": "#D55E00",
    "mico": "#0072B2",
    "dbc": "#009E73",
    "dbc-normed": "#CC79A7",
    "q2-a": "#E69F00",
    "mico-sa": "#56B4E9",
    "deepmdp": "#332288",
    "simsr": "#999933",
    "rap": "#882255",
}
DASHES = [(), (4, 1.5), (1, 1.5), (5, 1.5, 1, 1.5)]


class Style(NamedTuple):
    label: str
    colour: str
    dashes: tuple[float, ...]
    """In line widths, on and off. They tell methods apart once the colours run out."""


def method_styles(labels: Mapping[str, str]) -> dict[str, Style]:
    owners = _first_of_each_spelling(labels)
    own = {method: (COLOURS[name], ()) for name, method in owners.items() if name in COLOURS}
    looks = [(colour, dashes) for dashes, colour in product(DASHES, COLOURS.values())]
    free = chain((look for look in looks if look not in own.values()), cycle(looks))
    return {method: Style(label, *(own.get(method) or next(free))) for method, label in labels.items()}


def _first_of_each_spelling(methods: Iterable[str]) -> dict[str, str]:
    return {fold(method): method for method in reversed(list(methods))}
