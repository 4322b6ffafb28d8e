"""Taking an erased id out of other people's rows, out of messages, and out of what models remember."""

import json
import re
from collections.abc import Callable, Collection, Sequence

from scoring.base.sqltext import is_in, literal, name, qualified
from scoring.engine import kinds
from scoring.engine.kind import scrub_levels
from scoring.sources import catalog
from scoring.store import erased
from scoring.store.loads import Loads
from scoring.store.warehouse import Warehouse

_MESSAGES = {
    "audit.runs": ["error"],
    "audit.checks": ["seen", "accepted_because"],
    "audit.actions": ["detail"],
    "audit.loads": ["file_name"],
    "raw.set_aside": ["reason", "content"],
}


def blank_mentions(warehouse: Warehouse, ids: Sequence[str]) -> None:
    """Replace the ids wherever they stand in text. The rows that mention them stay."""
    pattern = erased.mention_pattern(ids)
    for table, columns in _text_columns(warehouse).items():
        for column, type_ in columns.items():
            value = (
                f"[{erased.without_mentions('text', ids)} for text in {name(column)}]"
                if type_ == "VARCHAR[]"
                else erased.without_mentions(name(column), ids)
            )
            warehouse.execute(
                f"update {qualified(table)} set {name(column)} = {value} "
                f"where regexp_matches({name(column)}::varchar, {literal(pattern)})"
            )
    # Models keep their levels in lower case.
    mention = re.compile(pattern, re.IGNORECASE)
    _scrub_models(warehouse, ids, lambda level: erased.blanked(level, lambda text, word: mention.sub(word, text)))


def own_texts(warehouse: Warehouse, table: str, person: str, ids: Sequence[str]) -> set[str]:
    """The values in a table's text columns that only these people have, such as a surname, in lower case."""
    found: set[str] = set()
    for column in _text_columns(warehouse).get(table, ()):
        theirs, others = (
            f"select lower({name(column)}::varchar) as text from {qualified(table)} where {test}"
            for test in (is_in(person, ids), f"not {is_in(person, ids)}")
        )
        found.update(warehouse.column(f"select distinct text from ({theirs}) anti join ({others}) using (text)"))
    return set(filter(None, found))


def forget_levels(warehouse: Warehouse, texts: Collection[str]) -> None:
    """Take these category levels out of every model."""
    if texts:
        _scrub_models(warehouse, texts, lambda text: "erased" if text in texts else text)


def drop_quoted_rows(warehouse: Warehouse) -> None:
    """Cut off the row that a failed check of revision 0002 quotes, since nothing says whose it is."""
    for table, column in (("audit.runs", "error"), ("audit.checks", "seen")):
        if table in warehouse.tables_in("audit"):
            warehouse.execute(
                f"update {table} set {column} = regexp_replace({column}, '(?s) The first: .*', '') "
                f"where contains({column}, ' The first: ')"
            )


def _text_columns(warehouse: Warehouse) -> dict[str, dict[str, str]]:
    """By table, the columns that can mention a person, with their types. Ids and keys are no mentions."""
    present = [table for schema in ("raw", "results", "audit") for table in warehouse.tables_in(schema)]
    found = {table: dict.fromkeys(columns, "VARCHAR") for table, columns in _MESSAGES.items() if table in present}
    keys: dict[str, Sequence[str]] = dict.fromkeys(warehouse.tables_in("results"), (erased.CUSTOMER, erased.USER))
    keys |= {f"results.{output.name}": output.key for kind in kinds.installed() for output in kind.outputs}
    for source in catalog.sources(Loads.current(warehouse)).values():
        keys |= dict.fromkeys(source.tables, (*source.columns, *source.key))
    for table in keys.keys() & present:
        types = warehouse.types(qualified(table)).items()
        found[table] = {column: type_ for column, type_ in types if "VARCHAR" in type_ and column not in keys[table]}
    return found


def _scrub_models(warehouse: Warehouse, ids: Collection[str], scrubbed_text: Callable[[str], str]) -> None:
    spellings = {text.lower() for id_ in ids for text in (id_, json.dumps(id_.lower())[1:-1])}
    mentions = f"list_bool_or([contains(lower(artifact::varchar), text) for text in {literal(sorted(spellings))}])"
    scrubbers = {kind.name: kind.without_people for kind in kinds.installed()}
    for model_id, kind in warehouse.rows(f"select model_id, kind from audit.models where {mentions}"):
        artifact = json.loads(warehouse.value("select artifact from audit.models where model_id = ?", [model_id]))
        scrubbed = scrubbers.get(kind, scrub_levels)(artifact, scrubbed_text)
        warehouse.execute("update audit.models set artifact = ? where model_id = ?", [json.dumps(scrubbed), model_id])
