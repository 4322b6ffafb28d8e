"""The types of the user's own columns.

Each load records the type it read a column as. Where loads disagree the column is stored in a type that holds
both, and `known.*` gives it back as the visible loads read it.
"""

# A blank column has had no value yet, so its type is still open.
SQL_TYPES = {
    "blank": "VARCHAR",
    "text": "VARCHAR",
    "number": "DOUBLE",
    "yes/no": "BOOLEAN",
    "date": "DATE",
    "time": "TIMESTAMP",
}
DATE_TYPES = ("date", "time")


def holding_both(first: str, second: str) -> str:
    """The SQL type that can store the values of both."""
    if first == second:
        return first
    return "TIMESTAMP" if {first, second} == {"DATE", "TIMESTAMP"} else "VARCHAR"


def converted(expression: str, source: str, target: str) -> str:
    """SQL that turns a value of one SQL type into another, spelt as a person would."""
    if source == target:
        return expression
    return as_text(expression, source) if target == "VARCHAR" else f"try_cast({expression} as {target})"


def as_text(expression: str, source: str) -> str:
    if source.upper() == "BOOLEAN":
        return f"case when {expression} then 'Yes' when not {expression} then 'No' end"
    text = f"({expression})::varchar"
    return rf"regexp_replace({text}, '\.0$', '')" if source.upper() == "DOUBLE" else text
