"""A model's inputs: how feature columns of any type become numbers, in SQL, the same way in training and scoring."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from scoring.base.arrow import to_numpy
from scoring.base.errors import ScoringError
from scoring.base.sqltext import literal, name
from scoring.learning.arrays import Array, Json
from scoring.store.column_types import converted
from scoring.store.database import Database

_MOST_LEVELS = 1_000
# Levels of fewer people share one code with those never seen. That also keeps names and ids out of the model.
_FEWEST_PER_LEVEL = 3
_NUMBER_TYPES = (
    "DOUBLE",
    "FLOAT",
    "DECIMAL",
    "INTEGER",
    "BIGINT",
    "SMALLINT",
    "TINYINT",
    "HUGEINT",
    "UINTEGER",
    "UBIGINT",
    "USMALLINT",
    "UTINYINT",
)


@dataclass(frozen=True)
class Input:
    name: str
    column: str
    # number, flag, age (days before the column `ages_at`), category, or item (of a list, at `position`).
    type: str
    levels: list[str] = field(default_factory=list)
    position: int = 0
    ages_at: str = ""

    @property
    def size(self) -> int:
        """How many codes a category has, with the one for other levels; 0 for the rest."""
        return len(self.levels) + 1 if self.type == "category" else 0

    def value_sql(self, available: Collection[str] | None = None) -> str:
        """SQL for the input's raw value, which is null if its column is not among those available."""
        if available is not None and self.column not in available:
            return "null::varchar"
        return f"{name(self.column)}[{self.position}]" if self.type == "item" else name(self.column)

    def shown_sql(self, available: Collection[str]) -> str:
        """SQL for the value as the user's file would have it."""
        value = self.value_sql(available)
        return converted(f"try_cast({value} as boolean)", "BOOLEAN", "VARCHAR") if self.type == "flag" else value

    def number_sql(self, available: Collection[str] | None = None) -> str:
        """SQL for the value as the number that the model gets."""
        value = self.value_sql(available)
        match self.type:
            case "flag":
                return f"try_cast({value} as boolean)::float"
            case "age":
                return f"({name(self.ages_at)}::date - try_cast({value} as date))::float"
            case "category":
                # The codes come from the model's own levels, never from the batch.
                text = f"lower({value}::varchar)"
                code = f"enum_code(try_cast({text} as enum({', '.join(map(literal, self.levels))})))"
                return f"coalesce({code}::float, case when {value} is not null then {len(self.levels)} end)"
        return f"try_cast({value} as float)"


def from_json(saved: Sequence[Json]) -> list[Input]:
    return [Input(**each) for each in saved]


def discover(database: Database, table: str, skip: Collection[str], ages_at: str | None, person: str) -> list[Input]:
    """An input for each column that varies. They are sorted by name, so a file's column order has no effect.

    `person` is the column that says whose row it is.
    """
    found = []
    for column, type_ in sorted(database.types(table).items(), key=lambda item: item[0].casefold()):
        if column not in skip and not column.startswith(" "):
            found += _inputs_of(database, table, column, type_, ages_at, person)
    if not found:
        return []
    tests = (
        f"min({sql}) < max({sql}) or count({sql}) between 1 and count(*) - 1"
        for sql in (each.number_sql() for each in found)
    )
    (varies,) = database.rows(f"select {', '.join(tests)} from {table}")
    return [each for each, is_useful in zip(found, varies, strict=True) if is_useful]


def _inputs_of(
    database: Database, table: str, column: str, type_: str, ages_at: str | None, person: str
) -> list[Input]:
    quoted = name(column)
    if type_.endswith("]"):
        length = database.value(f"select max(len({quoted})) from {table}") or 0
        return [Input(f"{column}_{position}", column, "item", position=position) for position in range(1, length + 1)]
    if type_ == "BOOLEAN":
        return [Input(column, column, "flag")]
    if type_.startswith(_NUMBER_TYPES):
        return [Input(column, column, "number")]
    if type_.startswith(("DATE", "TIMESTAMP")):
        if ages_at is None:
            raise ScoringError(
                f"The feature '{column}' is a date or time. Return a number, such as the hours since it."
            )
        return [Input(column, column, "age", ages_at=ages_at)]
    texts = f"(select lower({quoted}::varchar) as text, {name(person)} as person from {table} where text is not null)"
    # Amounts stay amounts although too many stray words made the column text.
    if database.value(
        f"select count(distinct try_cast(text as double)) > 20 and avg((try_cast(text as double) is not null "
        "and not regexp_matches(text, '^0[0-9]'))::integer) > 0.8 and count(try_cast(text as double)) < count(*) "
        f"from {texts}"
    ):
        return [Input(column, column, "number")]
    levels = database.column(
        f"""select text from {texts} where not contains(text, chr(0))
        group by text having count(distinct person) >= {_FEWEST_PER_LEVEL} order by count(*) desc, text limit
            {_MOST_LEVELS}"""
    )
    return [Input(column, column, "category", levels)] if levels else []


def select_list(inputs: Sequence[Input], available: Collection[str] | None = None) -> str:
    """A SQL select list of the inputs as numbers. One whose column is not available is null."""
    return ", ".join(f'{each.number_sql(available)} as " {position}"' for position, each in enumerate(inputs))


def read_matrix(database: Database, table: str, inputs: Sequence[Input], order: str) -> Array:
    """The table's inputs as a matrix, with rows sorted by the `order by` clause in `order`."""
    columns = select_list(inputs, database.types(table))
    return matrix(database.arrow(f"select {columns} from {table} {order}"), len(inputs))


def matrix(batch: Any, count: int) -> Array:
    """The first `count` columns of Arrow data as a matrix.

    Infinity becomes blank, since XGBoost would take it for a value.
    """
    x = np.empty((batch.num_rows, count), dtype=np.float32, order="F")
    for position in range(count):
        x[:, position] = to_numpy(batch.column(position))
    x[np.isinf(x)] = np.nan
    return x
