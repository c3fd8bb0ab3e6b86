"""The random number generators of docs/rules.md."""

GOLDEN_GAMMA = 0x9E3779B97F4A7C15


class ReferenceRandom:
    """java.util.Random, from its Javadoc."""

    def __init__(self, seed):
        self.state = (seed ^ 0x5DEECE66D) % 2**48

    def next_bits(self, count):
        self.state = (self.state * 0x5DEECE66D + 11) % 2**48
        return self.state >> (48 - count)

    def next_int32(self):
        return (self.next_bits(32) + 2**31) % 2**32 - 2**31

    def next_long(self):
        return (self.next_int32() << 32) + self.next_int32()

    def next_double(self):
        return ((self.next_bits(26) << 27) + self.next_bits(27)) / 2**53

    def next_int(self, bound):
        if bound & (bound - 1) == 0:
            return bound * self.next_bits(31) >> 31
        while (bits := self.next_bits(31)) - bits % bound + bound > 2**31:
            pass
        return bits % bound

    def next_boolean(self):
        return bool(self.next_bits(1))


def derive_seed(seed, index):
    """Returns SplitMix64's finalizer of `seed + index * GOLDEN_GAMMA`, as an unsigned integer."""
    state = (seed + index * GOLDEN_GAMMA) % 2**64
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return state ^ state >> 31
