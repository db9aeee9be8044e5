"""Reading a case from a fuzzer's bytes."""

from contextlib import contextmanager

from fastbow import core

from tests.strategies import PIECES, TROUBLESOME

# What each byte of a document stands for.
_SPELLINGS = [*map(chr, range(128)), *([*TROUBLESOME, *PIECES, " ", " not ", ". ", "n't "] * 3)]


class Choices:
    """Like `random.Random`, but read from bytes, so a small change to them is one to the case."""

    def __init__(self, data):
        self.rest = data

    def take(self, count):
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def randrange(self, stop):
        return int.from_bytes(self.take(1 if stop <= 256 else 3)) % stop

    def choice(self, options):
        return options[self.randrange(len(options))]

    def random(self):
        return self.randrange(256) / 256

    def near(self, value):
        """Most often the value itself, so that some cases are sound throughout."""
        return self.choice([value] * 58 + [value - 1, value + 1, 0, -1, 2**31 - 1, -(2**31)])

    def text(self):
        return "".join(_SPELLINGS[byte] for byte in self.take(self.randrange(90)))


@contextmanager
def any_simd_level(choices):
    before = core.simd_level()
    core.use_simd(choices.choice(core.simd_levels()))
    try:
        yield
    finally:
        core.use_simd(before)
