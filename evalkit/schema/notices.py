"""Things that a user should know about a result, kept as data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

MOST_EXAMPLES = 3


@dataclass(frozen=True)
class Notice:
    """One kind of finding. `loss` marks data that a conversion does not carry over."""

    code: str
    message: str
    advice: str = ""
    loss: bool = False
    count: int = 1
    examples: tuple[str, ...] = ()

    def counted(self, count: int, examples: Iterable[object] = ()) -> tuple["Notice", ...]:
        """This notice for `count` cases, or nothing when there are none."""
        if not count:
            return ()
        first = tuple(dict.fromkeys(map(str, islice(examples, MOST_EXAMPLES))))
        return (replace(self, count=int(count), examples=first),)

    def __str__(self) -> str:
        examples = f" ({', '.join(self.examples)})" if self.examples else ""
        return f"{self.message}: {self.count:,}{examples}. {self.advice}".strip()


def one_per_kind(notices: Iterable[Notice]) -> tuple[Notice, ...]:
    """Add up the notices that share a code."""
    kinds: dict[str, Notice] = {}
    for notice in notices:
        if earlier := kinds.get(notice.code):
            examples = dict.fromkeys(earlier.examples + notice.examples)
            (notice,) = earlier.counted(earlier.count + notice.count, examples)
        kinds[notice.code] = notice
    return tuple(kinds.values())


def attributed(by_model: Mapping[str, Sequence[Notice]]) -> tuple[Notice, ...]:
    """Several models' notices. One that does not hold for them all names its model."""
    return tuple(
        dict.fromkeys(
            notice
            if all(notice in others for others in by_model.values())
            else replace(notice, message=f"{name}: {notice.message}")
            for name, notices in by_model.items()
            for notice in notices
        )
    )
