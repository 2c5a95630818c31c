"""A worker that is to be killed. It is apart from its test so that it can be loaded without the simulator."""

import threading
from itertools import count

CHECKS_TO_SPARE = 4


def train_until_killed(job, checks, ready):
    """Says when it has passed `checks` steps. Some steps later it waits, so that no delay can let it finish."""
    counter = count()

    class Stop(threading.Event):
        def is_set(self):
            done = next(counter)
            if done == checks:
                ready.send(True)
            if done == checks + CHECKS_TO_SPARE:
                threading.Event().wait()
            return False

    job.carry_out(lambda progress: None, Stop())
