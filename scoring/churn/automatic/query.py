"""A feature query built up table by table, whose columns have names that a marketer can read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from textwrap import indent

from scoring.base.sqltext import name
from scoring.ingest import headers

AS_OF = "getvariable('as_of')"


@dataclass
class Query:
    """Named steps, of which the first is `cohort`, and the features that they give each customer."""

    steps: dict[str, str] = field(default_factory=dict)
    # The steps that have one row for each customer, and are joined in the end.
    joined: list[str] = field(default_factory=list)
    # The table that each feature comes from.
    origins: dict[str, str] = field(default_factory=dict)
    taken: list[str] = field(default_factory=lambda: ["customer_id", "snapshot_date"])

    def add_features(self, table: str, step: str, features: Mapping[str, str], rows: str) -> None:
        """Add a step that aggregates `rows` by customer. A name that is taken gets the table's in front."""
        taken = set(map(str.casefold, self.taken))
        wanted = [f"{table} {feature}" if feature.casefold() in taken else feature for feature in features]
        columns = headers.unique(wanted, self.taken)
        self.taken += columns
        self.origins |= dict.fromkeys(columns, table)
        self.steps[step] = f"{select(dict(zip(columns, features.values(), strict=True)))}\n{rows}\ngroup by customer_id"
        self.joined.append(step)

    def text(self, heading: str) -> str:
        steps = ",\n\n".join(f"{step} as (\n{indent(sql.strip(), '    ')}\n)" for step, sql in self.steps.items())
        joins = "".join(f"left join {step} using (customer_id)\n" for step in self.joined)
        return f"{heading}\nwith {steps}\n\nselect *\nfrom cohort\n{joins}"


def select(columns: Mapping[str, str], first: str = "customer_id") -> str:
    """A select list with one column on each line."""
    lines = [first, *(f"{sql} as {name(column)}" for column, sql in columns.items())]
    return "select\n    " + ",\n    ".join(lines)
