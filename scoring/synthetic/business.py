"""A synthetic subscription business whose true risk is known, and its tables as exported on any day."""

from datetime import date

import numpy as np
import pandas as pd

from scoring.learning.arrays import Array

_PLANS, _PRICES, _PLAN_RISKS = ("Starter", "Plus", "Business"), np.array([12, 35, 120]), np.array([0.3, 0, -0.7])
_CHANNELS, _TOPICS = ("Search", "Referral", "Partner", "Advert"), ("Billing", "Bug", "How-to")
_NEVER = 10**6


class Business:
    """Interest wanders from week to week. It shows in logins and, with late bills and bugs, in leaving.

    Days are counted from the first of the `weeks` before `end`.
    """

    def __init__(
        self, count: int, end: date, weeks: int = 78, seed: int = 0, first_id: int = 0, weekly_logins: float = 1.2
    ) -> None:
        self._random = random = np.random.default_rng(seed)
        self._first, self._day_count = np.datetime64(end) - np.timedelta64(weeks, "W"), 7 * weeks
        self.ids = "cus_" + pd.Series(first_id + random.permutation(count)).astype(str).str.zfill(7)
        self.start = random.integers(-400, self._day_count, count)
        self.plan = random.choice(3, count, p=[0.5, 0.35, 0.15])
        self.channel = random.integers(len(_CHANNELS), size=count)
        self.interest = np.empty((count, weeks), dtype=np.float32)
        lasting, passing = random.normal(0, 0.6, count), random.normal(0, 0.7, count)
        for week in range(weeks):
            passing = 0.93 * passing + random.normal(0, 0.26, count)
            self.interest[:, week] = lasting + passing

        logins = self._happenings(weekly_logins * np.exp(self.interest - 0.4))
        tickets = self._happenings(np.full(self.interest.shape, 0.03)).assign(
            topic=lambda rows: random.integers(3, size=len(rows))
        )
        invoices = self._invoices()
        troubles = self._lately(invoices[invoices.paid > invoices.day + 14].assign(day=lambda rows: rows.day + 7))
        troubles += 0.9 * self._lately(tickets[tickets.topic == 1])
        self._hazard = np.exp(-5.5 - 0.9 * self.interest + 1.1 * troubles + _PLAN_RISKS[self.plan, None])
        day = 7 * np.arange(weeks) + random.integers(7, size=(count, 1))
        leaves = (random.random(self._hazard.shape) < self._hazard) & (day > self.start[:, None])
        self.end = np.where(leaves, day, _NEVER).min(axis=1)
        self.logins, self.tickets, self.invoices = (
            rows[(rows.day >= self.start[rows.who]) & (rows.day <= self.end[rows.who])]
            for rows in (logins, tickets, invoices)
        )
        self.logins = self.logins.assign(minutes=random.gamma(2, 9, len(self.logins)).round().astype(int) + 1)

    def _happenings(self, weekly_rate: Array) -> pd.DataFrame:
        counts = self._random.poisson(weekly_rate)
        who, week = (np.repeat(index, counts[counts > 0]) for index in np.nonzero(counts))
        return pd.DataFrame({"who": who, "day": 7 * week + self._random.integers(7, size=len(who))})

    def _invoices(self) -> pd.DataFrame:
        days = self.start[:, None] % 30 + 30 * np.arange(self._day_count // 30 + 1)
        who, month = np.nonzero(days < self._day_count)
        is_late = self._random.random(len(who)) < 0.07
        wait = np.where(is_late, self._random.integers(15, 40, len(who)), self._random.integers(0, 4, len(who)))
        return pd.DataFrame({"who": who, "day": days[who, month], "paid": days[who, month] + wait})

    def _lately(self, rows: pd.DataFrame) -> Array:
        """For each customer and week, 1 if one of these rows is from the six weeks before."""
        marks = np.zeros((len(self.ids), self.interest.shape[1] + 8), dtype=np.float32)
        for weeks_after in range(1, 7):
            marks[rows.who, rows.day // 7 + weeks_after] = 1
        return marks[:, : self.interest.shape[1]]

    def day_number(self, day: date) -> int:
        return int((np.datetime64(day) - self._first).astype(int))

    def dates(self, days: Array, before: int = _NEVER) -> Array:
        """Day numbers as dates, blank from `before` on."""
        dates = self._first + np.asarray(days).astype("m8[D]")
        return np.asarray(np.where(np.asarray(days) < before, dates, np.datetime64("NaT", "D")))

    def export(self, on: date) -> dict[str, pd.DataFrame]:
        """The tables by name, as at the start of a day. A status, a total and a last login are as of that day."""
        today = self.day_number(on)
        logins, tickets, invoices = (
            rows[rows.day < today].sort_values("day") for rows in (self.logins, self.tickets, self.invoices)
        )
        everyone, ids = range(len(self.ids)), self.ids.to_numpy()
        # A leaver's open invoice is never paid.
        paid = np.where(invoices.paid <= self.end[invoices.who], invoices.paid, _NEVER)
        subscriptions = {
            "subscription_id": self.ids.str.replace("cus", "sub"),
            "customer_id": ids,
            "plan": np.take(_PLANS, self.plan),
            "mrr": _PRICES[self.plan],
            "channel": np.take(_CHANNELS, self.channel),
            "start_date": self.dates(self.start),
            "ended_at": self.dates(self.end, today),
            "status": np.where(self.end < today, "canceled", "active"),
            "total_billed": _PRICES[self.plan] * ((np.minimum(self.end, today - 1) - self.start) // 30 + 1),
            "last_login": self.dates(logins.groupby("who").day.max().reindex(everyone, fill_value=_NEVER).to_numpy()),
        }
        tables = {
            "subscriptions": subscriptions,
            "logins": {
                "customer_id": ids[logins.who],
                "logged_in_on": self.dates(logins.day),
                "minutes": logins.minutes,
            },
            "invoices": {
                "invoice_id": "in_" + ids[invoices.who] + "_" + invoices.day.astype(str),
                "customer_id": ids[invoices.who],
                "issued_on": self.dates(invoices.day),
                "amount": _PRICES[self.plan[invoices.who]],
                "paid_on": self.dates(paid, today),
                "status": np.where(paid < today, "paid", "open"),
            },
            "tickets": {
                "customer_id": ids[tickets.who],
                "opened_on": self.dates(tickets.day),
                "topic": np.take(_TOPICS, tickets.topic),
            },
        }
        frames = {name: pd.DataFrame(columns) for name, columns in tables.items()}
        return frames | {"subscriptions": frames["subscriptions"][self.start < today]}

    def truth(self, on: date, days: int = 30) -> pd.DataFrame:
        """By id, for those active on a day: whether they have `left` so many days later, and their true `risk`."""
        today = self.day_number(on)
        frame = pd.DataFrame({"left": self.end < today + days, "risk": self._hazard[:, today // 7]}, self.ids)
        return frame[(self.start < today) & (self.end >= today)]
