"""The churn model as it is stored and scored."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from scoring.churn.member import Member
from scoring.learning.arrays import Array, Json, blended

FOLDS = 5


@dataclass(frozen=True)
class ChurnModel:
    """A member fitted on all rows, after one for each fold that never saw that fold's customers, if it has those."""

    sizes: Sequence[int]
    members: Sequence[Member]
    # Sorted hashes of the training customers' ids. A hash also decides the customer's fold.
    trained_on: Array
    blend: Sequence[float]
    threshold: float

    def _by_member(self, hashes: Array) -> Iterator[tuple[Member, Array]]:
        """Each member with the rows that it scores. A training customer is scored out of fold."""
        was_trained_on = np.isin(hashes & 0xFFFFF, self.trained_on & 0xFFFFF, kind="table")
        maybe = hashes[was_trained_on]
        was_trained_on[was_trained_on] = self.trained_on.take(self.trained_on.searchsorted(maybe), mode="clip") == maybe
        choice = np.where(was_trained_on, hashes % FOLDS, len(self.members) - 1)
        for number, member in enumerate(self.members):
            if len(rows := np.flatnonzero(choice == number)):
                yield member, rows

    def probability(self, x: Array, hashes: Array) -> Array:
        """Each row's probability of leaving. `hashes` are those of the customers' ids."""
        margins = np.empty((len(x), 2))
        # The last member comes first. Where it has nearly all rows, scoring all is quicker than picking them out.
        for member, rows in reversed(list(self._by_member(hashes))):
            if member is self.members[-1] and len(rows) > 0.9 * len(x):
                margins = member.margins(x)
            else:
                margins[rows] = member.margins(x.T.take(rows, axis=1).T)
        return blended(margins, self.blend)

    def contributions(self, x: Array, hashes: Array) -> Array:
        """What each input adds to the log-odds of each row."""
        total = np.empty(x.shape)
        for member, rows in self._by_member(hashes):
            total[rows] = member.contributions(x[rows], self.blend)
        return total

    def to_json(self) -> Json:
        return {
            "sizes": self.sizes,
            "members": [member.to_json() for member in self.members],
            "trained_on": base64.b64encode(self.trained_on.astype("<u4").tobytes()).decode(),
            "blend": self.blend,
            "threshold": self.threshold,
        }

    @classmethod
    def from_json(cls, saved: Json) -> ChurnModel:
        members = [Member.from_json(member, saved["sizes"]) for member in saved["members"]]
        trained_on = np.frombuffer(base64.b64decode(saved["trained_on"]), dtype="<u4")
        return cls(saved["sizes"], members, trained_on, saved["blend"], saved["threshold"])
