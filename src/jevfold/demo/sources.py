"""The files of the made-up project. The repetitive ones are built from a table of its tables."""

TABLES = {
    "customer": "email:str display_name:str time_zone:str tax_region:str locale:str is_trial:bool",
    "plan": "code:str title:str price_cents:int interval_months:int seat_limit:int is_public:bool",
    "subscription": "customer_id:int plan_id:int seats:int period_start:datetime "
    "period_end:datetime cancel_at_end:bool coupon_code:str",
    "invoice": "customer_id:int number:str currency:str total_cents:int tax_cents:int "
    "issued_at:datetime due_at:datetime is_void:bool",
    "credit_note": "invoice_id:int reason:str amount_cents:int approved_by:str issued_at:datetime",
    "payment": "invoice_id:int gateway_ref:str amount_cents:int attempt:int settled_at:datetime",
}

OLD_DAYS = """\
    def days(self) -> int:
        return (self.end - self.start).days

    def days_left(self, moment: datetime) -> int:
        return max((self.end - moment).days, 0)"""

NEW_DAYS = '''\
    def days(self) -> int:
        return self.days_left(self.start)

    def days_left(self, moment: datetime) -> int:
        """Calendar days where the customer lives: a day of 23 hours is still a day."""
        last, first = (edge.astimezone(self.zone).date() for edge in (self.end, moment))
        return max((last - first).days, 0)'''

PERIODS = f'''\
"""Billing periods. Their edges are local midnights, stored in UTC."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo


@dataclass(frozen=True)
class BillingPeriod:
    start: datetime
    end: datetime
    zone: ZoneInfo

    def __contains__(self, moment: datetime) -> bool:
        return self.start <= moment < self.end

{OLD_DAYS}


def local_midnight(day: date, zone: ZoneInfo) -> datetime:
    return datetime.combine(day, time.min, zone).astimezone(UTC)


def add_months(anchor: date, months: int) -> date:
    """An anchor of the 31st falls back to the last day of shorter months."""
    year, month = divmod(anchor.year * 12 + anchor.month - 1 + months, 12)
    return date(year, month + 1, min(anchor.day, monthrange(year, month + 1)[1]))


def period_containing(moment: datetime, anchor: date, zone: ZoneInfo) -> BillingPeriod:
    months = 0
    while local_midnight(add_months(anchor, months + 1), zone) <= moment:
        months += 1
    start, end = (local_midnight(add_months(anchor, n), zone) for n in (months, months + 1))
    return BillingPeriod(start, end, zone)'''

PRORATION = '''\
"""What a customer owes, or is owed, after changing plan in the middle of a period."""

from dataclasses import dataclass
from datetime import datetime

from tally.billing.periods import BillingPeriod
from tally.errors import OutsidePeriodError
from tally.store.plans import Plan


@dataclass(frozen=True)
class Proration:
    credit_cents: int
    charge_cents: int

    @property
    def net_cents(self) -> int:
        return self.charge_cents - self.credit_cents


def share_of(cents: int, part: int, whole: int) -> int:
    """Round half up, in integers."""
    return (2 * cents * part + whole) // (2 * whole)


def prorate_change(old: Plan, new: Plan, period: BillingPeriod, changed_at: datetime) -> Proration:
    if changed_at not in period:
        raise OutsidePeriodError(changed_at, period)
    left, whole = period.days_left(changed_at), period.days()
    return Proration(
        credit_cents=share_of(old.price_cents, left, whole),
        charge_cents=share_of(new.price_cents, left, whole),
    )'''

REGRESSION_TEST = """\
from datetime import date
from zoneinfo import ZoneInfo

import pytest

from tally.billing.periods import local_midnight, period_containing
from tally.billing.proration import prorate_change
from tests.factories import plan


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "America/New_York", "Asia/Tokyo"])
def test_upgrade_in_a_month_with_a_clock_change(zone):
    changed_at = local_midnight(date(2025, 3, 6), ZoneInfo(zone))
    period = period_containing(changed_at, date(2025, 1, 1), ZoneInfo(zone))
    change = prorate_change(plan(price_cents=3100), plan(price_cents=9300), period, changed_at)
    assert change.net_cents == 5200"""

_STORE = '''\
"""Rows of the {table}s table."""

from dataclasses import dataclass
from datetime import datetime

from tally.errors import MissingRowError, StaleRowError
from tally.store.base import Cursor, Page, Store


@dataclass(frozen=True)
class {name}:
    id: int
    revision: int
{fields}


class {name}Store(Store[{name}]):
    table = "{table}s"

    def get(self, {table}_id: int) -> {name}:
        row = self.db.one("SELECT * FROM {table}s WHERE id = %s", [{table}_id])
        if row is None:
            raise MissingRowError(self.table, {table}_id)
        return {name}(**row)
{methods}'''

_METHODS = """
    def by_{column}(self, {column}: {kind}, after: Cursor | None = None) -> Page[{name}]:
        rows = self.db.all(
            "SELECT * FROM {table}s WHERE {column} = %s AND id > %s ORDER BY id LIMIT %s",
            [{column}, after.last_id if after else 0, self.page_size + 1],
        )
        return Page.of([{name}(**row) for row in rows], self.page_size)

    def set_{column}(self, {table}: {name}, {column}: {kind}) -> {name}:
        changed = self.db.run(
            "UPDATE {table}s SET {column} = %s, revision = revision + 1"
            " WHERE id = %s AND revision = %s",
            [{column}, {table}.id, {table}.revision],
        )
        if not changed:
            raise StaleRowError(self.table, {table}.id, {table}.revision)
        self.audit.record("{table}.{column}", {table}.id, old={table}.{column}, new={column})
        return self.get({table}.id)
"""


def columns_of(table: str) -> dict[str, str]:
    return dict(column.split(":") for column in TABLES[table].split())


def store(table: str) -> str:
    names = {"table": table, "name": table.title().replace("_", "")}
    columns = columns_of(table).items()
    fields = "\n".join(f"    {column}: {kind}" for column, kind in columns)
    methods = "".join(_METHODS.format(column=c, kind=kind, **names) for c, kind in columns)
    return _STORE.format(fields=fields, methods=methods, **names).rstrip()


def files() -> dict[str, str]:
    stores = {f"tally/store/{table}s.py": store(table) for table in TABLES}
    return {"tally/billing/periods.py": PERIODS, "tally/billing/proration.py": PRORATION} | stores
