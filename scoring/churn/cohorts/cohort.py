"""What the churn job needs to know of a workspace's customers, whatever table they come from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import ClassVar

from scoring.base.sqltext import Relation, stable_hash
from scoring.churn.settings import ChurnContext
from scoring.engine.findings import Check, Freshness, SourceRows
from scoring.engine.input_checks import Movement
from scoring.engine.inputs import Input
from scoring.learning.arrays import Json
from scoring.store.runs import Run

# Decides a customer's fold, and tells a model whom it was trained on.
CUSTOMER_HASH = stable_hash("customer_id")
# The spaces keep these apart from the user's columns.
LABEL, PERIOD = '" churned"', '" period"'
FEWEST_OF_EACH = 10


@dataclass(frozen=True)
class Labelled:
    # A table of `customer_id`, `PERIOD` and `LABEL`, where the period is a position among the days.
    rows: Relation
    days: list[date]
    # True for labels that say who left after the day; false for resemblance to those who had left.
    has_windows: bool = True
    notes: list[str] = field(default_factory=list)
    # Figures about the labels, which the model keeps so that a fault accepted once stays accepted.
    faults: dict[str, float] = field(default_factory=dict)


class Cohort(ABC):
    """Who is scored on the context's day, and what counts as leaving."""

    # How a note names the days that a model learnt from.
    learnt_after: ClassVar[str]
    # Whether the features of one row all date from the same moment, so that a leak shows against that row's label.
    has_dated_columns: ClassVar[bool] = False

    def __init__(self, context: ChurnContext) -> None:
        self.context, self.warehouse, self.settings = context, context.warehouse, context.settings
        self.horizon = context.settings.outcome_horizon

    @abstractmethod
    def freshness(self) -> Freshness: ...

    @abstractmethod
    def training_data(self) -> dict[str, str]:
        """A fingerprint of each part of the labels."""

    @abstractmethod
    def training_days(self) -> list[date]:
        """The days whose features can be learnt from with what happened next, oldest first."""

    @abstractmethod
    def last_training_day(self) -> date:
        """A day that no training day is after, found without reading any rows."""

    @abstractmethod
    def labelled(self) -> Labelled:
        """The labels of a repeatable sample of about `max_training_rows` customers and days."""

    def label_checks(self, faults: dict[str, float], accepted: Json) -> list[Check]:
        """Checks of the labels. `accepted` is the live model's artifact, if there is one."""
        return []

    @abstractmethod
    def scored_rows(self) -> tuple[str, dict[str, Relation]]:
        """Which of the feature SQL's rows are scored, as a `Plan` has it: its `rows` and its `shared`."""

    @abstractmethod
    def window_start(self) -> date:
        """The day from which a score looks ahead."""

    @abstractmethod
    def source_rows(self) -> SourceRows: ...

    def values(self) -> str | None:
        """A query for each `customer_id` and the `value` that leaves with them, if the data says."""
        return None

    @abstractmethod
    def movement(self, trained_on: date, input_: Input) -> Movement:
        """How an input may move in a healthy feed."""

    def input_checks(self, artifact: Json) -> list[Check]:
        return []

    @abstractmethod
    def outcomes(self, spans: Relation) -> Relation:
        """For each `customer_id`, `day` and `until` whose outcome is known: whether they `churned` between the two.

        Those who were no customers on the day are left out.
        """

    @abstractmethod
    def run_outcomes(self, run: Run) -> Relation | None:
        """A table of `customer_id` and `churned` for an earlier run; None while that is not known."""

    @abstractmethod
    def lifetimes(self) -> Relation:
        """Each `customer_id` with their `" start"`, whether they have `" left"`, and their `" end"` or the last day."""

    @abstractmethod
    def followed_span(self) -> tuple[date, date] | None:
        """The days between which every start and every leaving is on record, if there are any."""

    def retained(self, months: Sequence[int]) -> Relation:
        """Each customer's `" start"`, and in the list `stayed` whether they were a customer so many months later."""
        tests = (f'not " left" or " end" >= " start" + interval {each} months' for each in months)
        return f"""(select " start", [{", ".join(tests)}] as stayed from {self.lifetimes()})"""

    def source_loads(self, customer_id: str) -> list[int]:
        """The ids of the loads that hold a customer's rows."""
        return self.context.loads_behind(self.context.main_source, {"customer_id": customer_id})
