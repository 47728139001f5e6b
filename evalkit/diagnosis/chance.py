"""The one test: could chance, or an honestly confused model, have given so many witnesses?"""

from dataclasses import dataclass
from functools import cached_property
from math import exp, lgamma, log, log1p

REFUSAL_LEVEL, NOTICE_LEVEL = 0.001, 0.1


def binomial_tail(count: int, trials: int, chance: float) -> float:
    """The probability of `count` or more. At or below the mean it is no evidence, and gives 1."""
    if count <= trials * chance:
        return 1.0
    ways = lgamma(trials + 1) - lgamma(count + 1) - lgamma(trials - count + 1)
    term, total = exp(ways + count * log(chance) + (trials - count) * log1p(-chance)), 0.0
    for more in range(count, trials + 1):
        total += term
        term *= (trials - more) / (more + 1) * chance / (1 - chance)
        if term < total * 1e-12:
            break
    return total


@dataclass(frozen=True)
class Suspicion:
    """Another reading of the input, and its witnesses."""

    code: str
    fault: str  # completes "it seems that"
    shown: str  # the evidence, as a sentence
    agreeing: int
    witnesses: int
    honest_chance: float  # the most at which a witness agrees, if the input is right as written
    readings: int = 1  # of this kind that were tried
    options: tuple[str, ...] = ()  # that make it so
    advice: str = ""  # where there are no such options, or besides them
    in_truth: bool = False  # the fault is the labels'

    @cached_property
    def chance(self) -> float:
        return self.readings * binomial_tail(self.agreeing, self.witnesses, self.honest_chance)
