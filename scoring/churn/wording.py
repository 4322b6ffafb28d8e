"""A feature and its value as something that a caller can say.

A feature is known by its name alone, so the automatic ones keep their wording when their SQL is copied and edited.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from scoring.base.cells import shown
from scoring.base.errors import counted
from scoring.churn.automatic.log_features import singular
from scoring.engine.inputs import Input

# A silence is the reason for a whole subject once it is this many of the customer's usual gaps.
_LONG_SILENCE = 2
_NOTABLE = 0.2
# A habit needs rows in this many of the last 12 periods.
_FEWEST_PERIODS = 3
# A name, what is said of it, and the group for a high value and for a low one. `{0}` is the first part in brackets.
_OF_SUBSCRIPTIONS = {
    "days as a customer": ("a customer for {days}{typically}", "a long-standing customer", "a new customer"),
    "days on newest subscription": ("on this subscription for {days}", "an old subscription", "a new subscription"),
    "days until its anniversary": ("the anniversary is in {days}", "a distant anniversary", "a near anniversary"),
    "days until the planned end": ("the term ends in {days}", "a distant end of term", "a near end of term"),
    "days since notice": ("gave notice {ago}", "gave notice", "gave notice"),
    "days since a subscription ended": ("a subscription ended {ago}", *["an ended subscription"] * 2),
    "((?:running|ended) subscriptions)": ("{count}", "more {0}", "few {0}"),
    "(subscriptions) with no notice given": ("{count} without notice given", "no notice given", "gave notice"),
}
# THINGS stands for the name of any log, such as "logins", and THING for its singular.
_OF_LOGS = {
    r"(THINGS) in last (\d+) days": ("{count} in the last {1} days{typically}", "many {0}", "few {0}"),
    r"(THINGS(?: .+)?) a month over (\d+) days": ("{rate} the last {1} days{typically}", "many {0}", "few {0}"),
    r"(THINGS) a month since the first": ("{count} a month since the first{typically}", "many {0}", "few {0}"),
    r"(THING) days a month, (?:lately|longer run)": (
        "{more} {things} than {others}", "many {things}", "few {things}"),
    r"latest (THING .+)": ("{0} totalled {number} on the latest day{typically}", "high {0}", "low {0}"),
    r"periods of (\d+) days with (THINGS), of the last 12": (
        "{1} in {number} of the last 12 periods of {0} days{typically}", "many {1}", "few {1}"),
    r"usual days between (THINGS)": ("about {days} between {0}{typically}", "few {0}", "many {0}"),
    r"(THINGS not yet .+)": ("{count}", "{0}", "no {0}"),
    r"longest wait for (THINGS) to be (.+), last \d+ days": (
        "{0} took up to {days} to be {1}{typically}", "{0} {1} slowly", "{0} {1} quickly"),
}  # fmt: skip


class Phrase(NamedTuple):
    said: str
    # The same without its figures, so that many customers can share it.
    group: str


@dataclass(frozen=True)
class Fact:
    input: Input
    # As the user knows it, and as the model got it.
    value: object
    number: float
    median: float | None
    # What it adds to the log-odds.
    push: float
    # 1 if higher values raise the risk, -1 if lower ones do, and 0 if that is unclear.
    direction: int

    @property
    def name(self) -> str:
        return _plain(self.input.name)

    @property
    def is_amount(self) -> bool:
        return self.input.type == "number" and math.isfinite(self.number)

    @property
    def is_high(self) -> bool:
        return self.number > (self.median or 0)

    @property
    def is_at_odds(self) -> bool:
        """Whether it lies on the safer side of the median. It can still raise the risk, which is against the mean."""
        return self.median is not None and self.direction == (-1 if self.is_high else 1)

    @property
    def is_notable(self) -> bool:
        """Whether the value is far enough from the usual one to be worth saying."""
        if self.median is None or not math.isfinite(self.number):
            return True
        return not self.is_at_odds and abs(self.number - self.median) > _NOTABLE * abs(self.median)

    @property
    def typically(self) -> str:
        if self.median is None or self.is_at_odds or _rounded(self.median) == _rounded(self.number):
            return ""
        return f" (typically {_rounded(self.median)})"


class Wording:
    def __init__(self, names: Sequence[str]) -> None:
        logs = (
            re.fullmatch("(?:usual days between|trend in) (.+)|(.+) a month since the first", name) for name in names
        )
        # The longest first, so that "support tickets" is not taken for "tickets".
        plurals = sorted({found[1] or found[2] for found in logs if found}, key=lambda name: (-len(name), name))
        self._logs = {singular(plural): plural for plural in plurals}
        self._names, self._thing_of = names, {name: self._thing(name) for name in names}
        things, thing = ("|".join(map(re.escape, each)) or "(?!)" for each in (plurals, self._logs))
        self._rules = {
            re.compile(pattern.replace("THINGS", f"(?:{things})").replace("THING", f"(?:{thing})")): forms
            for pattern, forms in (_OF_SUBSCRIPTIONS | _OF_LOGS).items()
        }

    def subjects(self) -> list[str]:
        """What each feature is about: a log, one kind of its rows, its lateness, or else only itself."""
        return [self._subject(name) for name in self._names]

    def _subject(self, name: str) -> str:
        if not (thing := self._thing_of[name]):
            return name
        if re.search(r" late\b| not yet |^longest wait ", name):
            return f"{thing} late"
        kind = re.search(r" with (.+?)( a month over \d+ days)?$", name)
        return f"{thing} with {kind[1]}" if kind and not name.startswith("periods of") else thing

    def lead(self, facts: Sequence[Fact]) -> Fact:
        """The one to quote of a subject's features, which come in order of what they add."""
        thing = self._thing_of[facts[0].input.name]
        silence, usual = self._habit(facts, thing)
        if silence and silence.value is None and not facts[0].is_high:
            return silence
        if silence and silence.is_high and silence.number >= _LONG_SILENCE * (usual or math.inf):
            return silence
        telling = [each for each in facts if each.push > 0 and each.is_notable]
        # Having just been active is a sign only beside something else, such as being new.
        recency = (f"days since last {thing}", f"wait since last {thing}, in usual gaps")
        lead = next((each for each in telling if each.is_high or each.name not in recency), None)
        lead = lead or next((each for each in facts if each.name not in recency and each.push > 0), facts[0])
        return silence if silence and lead.name in recency else lead

    def _habit(self, facts: Sequence[Fact], thing: str) -> tuple[Fact | None, float | None]:
        """The days since a log's last row, and the customer's usual gap if they have shown one."""
        by_name = {each.name: each for each in facts}
        gap = by_name.get(f"usual days between {self._logs.get(thing)}")
        is_seldom = any(each.name.startswith("periods of") and each.number < _FEWEST_PERIODS for each in facts)
        return by_name.get(f"days since last {thing}"), gap.number if gap and gap.is_amount and not is_seldom else None

    def phrase(self, fact: Fact, subject: Sequence[Fact]) -> Phrase:
        """The phrase for one of a subject's features."""
        thing = self._thing_of[fact.input.name]
        silence, usual = self._habit(subject, thing)
        if fact is silence:
            return _since(fact, thing, usual)
        since = re.fullmatch("(?i:days since last) (.+)", fact.name)
        if since and (fact.is_amount or (thing and fact.value is None)):
            return _since(fact, since[1], None)
        if thing and fact.value is None and fact.name == f"usual days between {self._logs[thing]}":
            return Phrase(f"{self._logs[thing]} on at most one day in the last year", f"few {self._logs[thing]}")
        return self._by_rule(fact, self._logs.get(thing, "")) or _as_written(fact)

    def _thing(self, name: str) -> str:
        """The singular of the log that a feature comes from; empty if it is from none."""
        named = (
            thing
            for thing, things in self._logs.items()
            if re.search(rf"(?<!\S)({re.escape(thing)}|{re.escape(things)})(?![^\s,])", name)
        )
        return next(named, "")

    def _by_rule(self, fact: Fact, things: str) -> Phrase | None:
        if not fact.is_amount:
            return None
        if things and fact.name == f"trend in {things}":
            trend = "fewer" if fact.number < 1 else "more" if fact.number > 1 else "as many"
            said = f"{trend} {things} {'as' if fact.number == 1 else 'than'} before"
            return Phrase(said, said)
        for pattern, (said, high, low) in self._rules.items():
            if found := pattern.fullmatch(fact.name):
                count = _count(fact.number, found[1]) if found.groups() else ""
                is_high = fact.is_high != fact.is_at_odds
                words = {
                    "number": _rounded(fact.number),
                    "days": counted(round(fact.number), "day"),
                    "ago": _ago(fact.number),
                    "count": count,
                    "rate": f"{count} a month over" if fact.number else f"{count} in",
                    "typically": fact.typically,
                    "things": things,
                    "more": "more" if is_high else "fewer",
                    "others": "the safer customers" if fact.is_at_odds else "most customers",
                }
                return Phrase(*(form.format(*found.groups(), **words) for form in (said, high if is_high else low)))
        return None


def _since(fact: Fact, what: str, usual_gap: float | None) -> Phrase:
    if fact.value is None:
        # The features of a log look back at least that far.
        return Phrase(f"no {what} in the last year", f"no recent {what}")
    is_overdue = usual_gap is not None and fact.number > usual_gap
    if not (fact.is_high or is_overdue):
        return Phrase(f"last {what} {_ago(fact.number)}", f"recent {what}")
    habit = f" (usually every {max(1, round(usual_gap or 0))})" if is_overdue else fact.typically
    return Phrase(f"no {what} for {counted(round(fact.number), 'day')}{habit}", f"no recent {what}")


def _as_written(fact: Fact) -> Phrase:
    """The phrase for a column of the user's own."""
    name = fact.name
    if fact.value is None:
        return Phrase(f"{name} is blank", f"{name} is blank")
    if fact.input.type == "age" and math.isfinite(fact.number):
        if fact.number < 0:
            return Phrase(f"{name} is in {counted(-round(fact.number), 'day')}", f"{name} is still to come")
        return Phrase(f"{name} was {_ago(fact.number)}", f"{name} is {'long ago' if fact.is_high else 'recent'}")
    if fact.is_amount and fact.input.name.endswith("_change"):
        verb = "rose" if fact.number > 0 else "fell" if fact.number else "stayed the same"
        moved = f"{name.removesuffix(' change')} {verb}"
        return Phrase(f"{moved} by {_rounded(abs(fact.number))}" if fact.number else moved, moved)
    said = f"{name} is {shown(float(fact.value) if isinstance(fact.value, Decimal) else fact.value)}"
    if fact.median is None:
        return Phrase(said, said)
    return Phrase(said + fact.typically, f"{name} is {'high' if fact.is_high else 'low'}")


def _plain(name: str) -> str:
    return name.replace("_", " ").strip() or name


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 10 else f"{float(f'{number:.2g}'):g}"


def _ago(days: float) -> str:
    return {0: "today", 1: "yesterday"}.get(round(days), f"{round(days):,} days ago")


def _count(number: float, things: str) -> str:
    """As in 'no logins', '1 invoice paid late' or '3 logins'."""
    if _rounded(number) == "1":
        things = re.sub(r"\w+s\b", lambda word: singular(word[0]), things, count=1)
    return f"{_rounded(number) if number else 'no'} {things}"
