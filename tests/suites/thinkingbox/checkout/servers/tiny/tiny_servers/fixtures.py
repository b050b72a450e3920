from contextlib import contextmanager


@contextmanager
def wanted(food):
    yield food


class Counter:
    def __init__(self, x, wanted):
        self.jars = len(x.effects["pantry"]["jars"])
