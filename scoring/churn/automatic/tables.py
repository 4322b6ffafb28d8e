"""The tables that are about a job's customers, and what each of their columns is good for."""

from collections.abc import Sequence
from datetime import date
from functools import cached_property

from scoring.base import calendar
from scoring.base.errors import counted
from scoring.base.sqltext import Relation, name
from scoring.churn.automatic import rewritten
from scoring.churn.automatic.candidates import candidates
from scoring.churn.automatic.related import Completion, Related
from scoring.churn.cohorts.cohort import Cohort
from scoring.churn.settings import ChurnContext
from scoring.engine import feeds
from scoring.ingest import headers
from scoring.sources import catalog, later_dates
from scoring.sources.customer_ids import loose
from scoring.sources.order_columns import ROLES as ORDER_ROLES
from scoring.sources.source import Source
from scoring.store.loads import Load

_SAMPLE_ROWS = 200_000
_MOST_AMOUNTS, _MOST_CATEGORIES, _MOST_LEVELS, _MOST_FACTS = 3, 3, 5, 40
_FEWEST_PER_LEVEL = 20
_CODE = r"id|no|nr|key|code|ref|uuid|zip|postcode|phone"
_MOVING_DATE = r"last|updated|modified"


class Survey:
    """Looks through a workspace's tables. Whatever it leaves out, it says why in `notes`."""

    def __init__(self, cohort: Cohort, latest: Cohort) -> None:
        """`latest` is the cohort at the end of all the data. It serves only to find columns that must not be used."""
        self._cohort, self._latest, self._context, self._warehouse = cohort, latest, cohort.context, cohort.warehouse
        self.notes: list[str] = []
        # The columns that are as of their export, each with the reason.
        self.rewritten: dict[str, str] = {}

    def tables(self, only: Sequence[str] | None = None) -> list[Related]:
        found = (
            self._table(self._context.source(each))
            for each in candidates(self._context)
            if only is None or each in only
        )
        return [table for table in found if table]

    def _table(self, source: Source) -> Related | None:
        context, person = self._context, str(source.person_column)
        rows = self._rows(source, context)
        counts = feeds.rows_by_day(context, source.name) if source.is_log else {}
        if why := self._why_unusable(source, rows, counts):
            self.notes.append(f"Left out the table {source.name}: {why}.")
            return None
        types = self._warehouse.types(self._rows(source, context.at(self._last_day)))
        table = Related(source.name, person, source.time_column, types, has_versions=source.has_versions)
        skipped = {"customer_id", "item_id", person, source.time_column, *source.key} - {"behavior"}
        columns = [each for each in types if each not in skipped and not headers.find(each, context.settings.exclude)]
        sample = self._sample("sample of the table", rows)
        columns = [each for each in columns if self._warehouse.value(f"select count({name(each)}) from {sample}")]
        masks = later_dates.recorded(self._loads(source))
        masked = {each for restating in masks.values() for each in restating}
        if source.is_log and not self._is_list(sample):
            table.first_day, table.has_rows_daily = (
                feeds.first_real_day(counts),
                calendar.longest_gap(list(counts)) == 1,
            )
        table.facts = [
            each for each in columns if not table.first_day or (each not in masked and self._is_fact(sample, each))
        ]
        table.facts = [each for each in table.facts if not headers.has_word(each, _CODE) or types[each] == "VARCHAR"][
            :_MOST_FACTS
        ]
        varying = [each for each in columns if each not in table.facts] if table.first_day else []

        latest = self._sample("sample of all rows", self._rows(source, self._latest.context))
        found = {} if source.name == "customers" else rewritten.find(self._latest, table, latest, varying, masks)
        found = {column: why for column, why in found.items() if not headers.find(column, context.settings.include)}
        if source.name != context.main_source and (why := found.get(rewritten.ROWS)):
            self.notes.append(f"Left out the table {source.name}: {why}.")
            return None
        self.notes += [
            f"Left out '{column}' of {source.name}: {why}." for column, why in found.items() if column in types
        ]
        self.rewritten |= found
        table.facts, varying = ([each for each in some if each not in found] for some in (table.facts, varying))
        if varying:
            self._sort_columns(table, source, sample, varying)
        return table

    @property
    def _last_day(self) -> date:
        return max(self._cohort.training_days(), default=self._context.as_of)

    def _loads(self, source: Source) -> list[Load]:
        return self._context.loads.active(source.stored_with)

    def _rows(self, source: Source, context: ChurnContext) -> Relation:
        """The source's known rows, with the person as `customer_id`."""
        person = source.person_column
        return f"""(
            select {person} as customer_id, columns(lambda name: name not in ('customer_id', '{person}'))
            from ({catalog.known(source, context)}) where {person} is not null)"""

    def _sample(self, label: str, rows: Relation) -> Relation:
        """A table of all the rows of some customers, with the `" step"` at which they were drawn."""
        step = self._warehouse.count(rows) // _SAMPLE_ROWS + 1
        return self._warehouse.temp_table(
            label, f'select *, {step} as " step" from {rows} where hash(customer_id) % {step} = 0'
        )

    def _why_unusable(self, source: Source, rows: Relation, counts: dict[date, int]) -> str | None:
        if source.name == self._context.main_source:
            return None
        days = self._cohort.training_days()
        if source.is_log and (not counts or feeds.first_real_day(counts) >= days[-1]):
            return f"it has no rows before {days[-1]}, the last day that can be learnt from"
        if source.is_log and calendar.is_silent(list(counts), days[-1]):
            return f"it has had no rows since {max(counts)}"
        if not source.is_log and not source.loads_at(self._context.at(middle := days[len(days) // 2])):
            return (
                f"it is not known on {middle} or on the training days before. If its columns seldom change, "
                "load it with `scoring load table` and no --date"
            )
        ids = self._warehouse.temp_table("its customers", f"select distinct customer_id from {rows}")
        customers = f"(select customer_id from {self._customers})"
        total, matched = self._warehouse.count(ids), self._warehouse.count(f"{ids} where customer_id in {customers}")
        if matched >= total / 2 and matched:
            return None
        alike = self._warehouse.count(
            f"{ids} where {loose('customer_id')} in (select {loose('customer_id')} from {customers})"
        )
        seen = (
            f"{matched:,} of its {counted(total, 'id')} are those of customers" if matched else "it matches no customer"
        )
        if alike > 2 * matched:
            return (
                f"{seen}, but {alike:,} would but for case, punctuation or leading zeros. Export it with the same ids"
            )
        if matched < max(1, 0.02 * min(total, self._warehouse.count(customers))):
            return f"{seen}. If another column names them, unload it and load it with --col customer=COLUMN"
        self.notes.append(f"In {source.name}, only {seen}.")
        return None

    @cached_property
    def _customers(self) -> Relation:
        return self._warehouse.temp_table("customers so far", f"select customer_id from {self._cohort.lifetimes()}")

    def _is_list(self, sample: Relation) -> bool:
        return bool(self._warehouse.value(f"select count(distinct customer_id) > 0.98 * count(*) from {sample}"))

    def _is_fact(self, sample: Relation, column: str) -> bool:
        """Whether a customer who has an unusual value on one row has it on all."""
        value = f"coalesce({name(column)}::varchar, '')"
        share = self._warehouse.value(f"""
            select avg((low = high)::integer) from (
                select min({value}) as low, max({value}) as high from {sample} group by customer_id having count(*) > 1
            ), (select {value} as usual from {sample} group by 1 order by count(*) desc, 1 limit 1)
            where low <> usual or high <> usual""")
        return share is None or share >= 0.7

    def _sort_columns(self, table: Related, source: Source, sample: Relation, columns: Sequence[str]) -> None:
        """Find the log's amounts, categories and completions among these columns."""
        types, made = table.types, f"{name(str(table.time))}::date"
        masks = later_dates.recorded(self._loads(source))
        masked = [each for restating in masks.values() for each in restating]
        figures = [each for each in columns if types[each] == "DOUBLE" and not headers.has_word(each, _CODE)]
        numbers = [each for each in figures if each not in masked]
        # A week's number or a running index says only when the row was made.
        numbers = [
            each
            for each in dict.fromkeys([*ORDER_ROLES["amount"].matches(numbers), *numbers])
            if not 0.9
            < abs(self._warehouse.value(f"select corr({name(each)}, epoch({made})) from {sample}") or 0)
            <= 1.01
        ]
        table.amounts = numbers[:_MOST_AMOUNTS]
        levels = {each: self._levels(sample, each) for each in columns if types[each] in ("VARCHAR", "BOOLEAN")}
        table.levels = dict(
            [(each, own) for each, own in levels.items() if own and each not in masked][:_MOST_CATEGORIES]
        )
        dates = [
            each
            for each in columns
            if types[each] in ("DATE", "TIMESTAMP") and not headers.has_word(each, _MOVING_DATE)
        ]
        planned = later_dates.planned(self._loads(source))
        ahead = [each for each in dates if each in planned or headers.has_word(each, later_dates.PLANNED_DATE)]
        due = next((each for each in ahead if headers.has_word(each, r"due|deadline|\w*到期\w*")), None)
        for column in [each for each in dates if each not in ahead][:2]:
            waits = self._warehouse.value(
                f"select quantile_disc({name(column)}::date - {made}, [0.05, 0.75]) from {sample}"
            )
            if waits and waits[0] >= 0:
                own = [each for each in figures if each in masks.get(column, ()) and masked.count(each) == 1]
                table.completions.append(Completion(column, due, int(1.5 * waits[1]) + 1, own[:_MOST_AMOUNTS]))
                due = None

    def _levels(self, sample: Relation, column: str) -> list[str]:
        """The commonest values, in lower case, if they make up most of the column. Of two, the rarer says all."""
        found = self._warehouse.rows(f"""
            select lower({name(column)}::varchar) as level, count(*) / sum(count(*)) over (), count(distinct
                customer_id)
            from {sample} where level is not null group by 1 order by 2 desc, 1 limit {_MOST_LEVELS}""")
        if sum(share for _, share, _ in found) < 0.3:
            return []
        levels = [
            level
            for level, share, customers in found
            if share < 0.8 and customers >= _FEWEST_PER_LEVEL and "\0" not in level
        ]
        is_filled = not self._warehouse.count(f"{sample} where {name(column)} is null")
        return (
            levels[-1:]
            if len(found) == 2 and is_filled
            else levels or ([] if is_filled or len(found) > 1 else [found[0][0]])
        )
