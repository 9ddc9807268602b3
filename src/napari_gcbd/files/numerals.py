"""The numbers in a series of names, with their signs and decimals.

A hyphen or a point may also only part two things, as in `cell-4` and `1.10`. One name cannot tell,
so each number is read together with those at its place in the other names.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

NUMBER = re.compile(r"([-+]?\d+(?:\.\d+)?)")


class Numbered(NamedTuple):
    texts: tuple[str, ...]  # before, between and after the numbers
    numbers: tuple[tuple[Decimal, ...], ...]  # two where a point parts two counters

    @property
    def order(self) -> tuple:
        return *zip(self.texts, self.numbers, strict=False), (self.texts[-1], ())


def read_numbers(names: Sequence[str]) -> dict[str, Numbered]:
    """Of whole paths, none of which begins with a number."""
    series = defaultdict(list)
    for name in names:
        series[tuple(NUMBER.split(name.casefold())[::2])].append(name)
    found = {}
    for texts, alike in series.items():
        places = enumerate(zip(*map(NUMBER.findall, alike), strict=True))
        columns = [_column(column, texts[i]) for i, column in places]
        for row, name in enumerate(alike):
            found[name] = Numbered(texts, tuple(column[row] for column in columns))
    return found


def _column(numerals: Sequence[str], before: str) -> list[tuple[Decimal, ...]]:
    follows_word = not before or before[-1].isalnum()  # or another number
    if follows_word and all(numeral.startswith("-") for numeral in numerals):
        numerals = [numeral[1:] for numeral in numerals]
    if _are_two_counters(numerals):
        return [tuple(map(Decimal, numeral.split("."))) for numeral in numerals]
    return [(Decimal(numeral),) for numeral in numerals]


def _are_two_counters(numerals: Sequence[str]) -> bool:
    """As in 1.9 and 1.10; or in 1.1, 1.2, 2.1 and 2.2, which as decimals would be uneven."""
    fractions = {numeral.partition(".")[2] for numeral in numerals}
    if "" in fractions or any(numeral.startswith("-") for numeral in numerals):
        return False
    if len(set(map(len, fractions))) > 1 and any(f[1:].endswith("0") for f in fractions):
        return True
    counts = sorted(map(int, fractions))
    steps = {b - a for a, b in pairwise(sorted(set(map(Decimal, numerals))))}
    return len(steps) > 1 and {b - a for a, b in pairwise(counts)} == {1}
