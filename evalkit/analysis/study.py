"""What all the models of one run share: the groups of images, and how they are resampled."""

from dataclasses import dataclass, field
from typing import Self

from evalkit._support.arrays import Floats
from evalkit.analysis.changes import Changes
from evalkit.analysis.groups import Members, members_of
from evalkit.analysis.resampling import Resampling
from evalkit.evaluation.result import Result
from evalkit.options.inputs import Inputs
from evalkit.schema.notices import Notice


@dataclass(frozen=True, eq=False)
class Study:
    members: Members
    resampling: Resampling | None
    notices: tuple[Notice, ...]
    _resampled: dict[Result, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, result: Result, inputs: Inputs, *, needs_resampling: bool = False) -> Self:
        members: Members = {}
        notices: tuple[Notice, ...] = ()
        if inputs.groups is not None:
            members, notices = members_of(result.truth.images, inputs.groups, inputs.encoding)
        if inputs.resamples == 0 and not needs_resampling:
            return cls(members, None, notices)
        resampling = Resampling.of(result, inputs)
        return cls(members, resampling, notices + resampling.notices)

    def resampled(self, result: Result) -> Floats:
        assert self.resampling
        if result not in self._resampled:
            self._resampled[result] = self.resampling.ap(result)
        return self._resampled[result]

    def changes(self, old: Result, new: Result) -> Changes:
        assert self.resampling
        return Changes(old, new, self.resampled(new) - self.resampled(old), self.resampling.runs)
