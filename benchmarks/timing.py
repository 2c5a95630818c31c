"""Timing contenders in turns, so that a busy spell on the machine falls on all of them."""

import time
from statistics import median


class Timings:
    def __init__(self, contenders, turns, calls=1, warm_up=1, wait=lambda: None):
        """`contenders` are functions by name. `wait` returns when a device has done what it was given."""

        def seconds(function):
            start = time.perf_counter()
            for _ in range(calls):
                function()
            wait()
            return (time.perf_counter() - start) / calls

        every_turn = [{name: seconds(each) for name, each in contenders.items()} for _ in range(warm_up + turns)]
        self.seconds = {name: [turn[name] for turn in every_turn[warm_up:]] for name in contenders}

    def milliseconds(self, name):
        return spread([1000 * seconds for seconds in self.seconds[name]])

    def ratios(self, name, over):
        """Within each turn."""
        return [one / other for one, other in zip(self.seconds[name], self.seconds[over], strict=True)]


def spread(values):
    """The median and the range."""
    places = 0 if median(values) >= 100 else 1 if median(values) >= 10 else 2
    return f"{median(values):,.{places}f} ({min(values):,.{places}f} to {max(values):,.{places}f})"


def judge(claim, values, at_least=None, at_most=None):
    met = median(values) >= at_least if at_most is None else median(values) <= at_most
    target = f"{at_least} or more" if at_most is None else f"{at_most} or less"
    figure = spread(values) if len(values) > 1 else f"{values[0]:.2f}"
    print(f"{claim}: {figure}. Target: {target}, {'met' if met else 'MISSED'}.", flush=True)


def table(*rows):
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    print("", *lines, "", sep="\n", flush=True)
