"""A feature query built up table by table, whose columns have names that a marketer can read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import indent

from scoring.base.sqltext import name
from scoring.engine.findings import AutomaticFeatures
from scoring.ingest import headers

AS_OF = "getvariable('as_of')"
_SCORED = f"select customer_id, {AS_OF} as as_of from cohort"


@dataclass(frozen=True)
class Written(AutomaticFeatures):
    """The query, and the same in two parts for training, which needs the features of many days."""

    # What must be run as of each day; None if that is only the cohort.
    for_each_day: str | None = None
    # The rest, in parts. Each reads one table once, for every `customer_id` and `as_of` in a table `scored`.
    for_all_days: Sequence[str] = ()


@dataclass
class Steps:
    """Named steps of a query. Those in `joined` have a row for each customer, or for each customer and day."""

    queries: dict[str, str] = field(default_factory=dict)
    joined: dict[str, str] = field(default_factory=dict)

    def text(self, start: str, columns: str = "*") -> str:
        steps = ",\n\n".join(f"{step} as (\n{indent(sql.strip(), '    ')}\n)" for step, sql in self.queries.items())
        joins = "".join(f"left join {step} using ({key})\n" for step, key in self.joined.items())
        return f"with {steps}\n\nselect {columns}\nfrom {start}\n{joins}"


@dataclass
class Query:
    # Steps that take what `known.*` shows on the day. The first is `cohort`.
    of_the_day: Steps = field(default_factory=Steps)
    # Steps that cut their table at each `as_of` in `scored` by themselves.
    of_any_day: Steps = field(default_factory=Steps)
    # The table that each feature comes from.
    origins: dict[str, str] = field(default_factory=dict)
    taken: list[str] = field(default_factory=lambda: ["customer_id", "snapshot_date", "as_of"])

    def add_features(
        self, steps: Steps, table: str, step: str, features: Mapping[str, str], rows: str, key: str = "customer_id"
    ) -> None:
        """Add a step that aggregates `rows` by the key. A name that is taken gets the table's in front."""
        taken = set(map(str.casefold, self.taken))
        wanted = [f"{table} {feature}" if feature.casefold() in taken else feature for feature in features]
        columns = headers.unique(wanted, self.taken)
        self.taken += columns
        self.origins |= dict.fromkeys(columns, table)
        (step,) = headers.unique([step], [*self.of_the_day.queries, *self.of_any_day.queries, "scored"])
        steps.queries[step] = (
            f"{select(key, dict(zip(columns, features.values(), strict=True)))}\n{rows}\ngroup by {key}"
        )
        steps.joined[step] = key

    def written(self, heading: str, notes: list[str], *, is_cohort_bare: bool) -> Written:
        """The finished query. A bare cohort has no features of its own."""
        first, *rest = self.of_the_day.queries.items()
        daily = Steps(dict([first, ("scored", _SCORED), *rest]), {"scored": "customer_id"} | self.of_the_day.joined)
        whole = Steps(daily.queries | self.of_any_day.queries, daily.joined | self.of_any_day.joined)
        return Written(
            f"{heading}\n{whole.text('cohort', '* exclude (as_of)')}",
            notes,
            self.origins,
            None if is_cohort_bare and not rest else daily.text("cohort", "* exclude (as_of)"),
            [
                Steps(self.of_any_day.queries, {step: key}).text("scored")
                for step, key in self.of_any_day.joined.items()
            ],
        )


def select(key: str, columns: Mapping[str, str]) -> str:
    """A select list with one column on each line."""
    return "select\n    " + ",\n    ".join([key, *(f"{sql} as {name(column)}" for column, sql in columns.items())])
