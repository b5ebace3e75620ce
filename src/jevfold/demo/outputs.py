"""What the made-up project's commands print. Figures that look random come from a checksum."""

import re
from zlib import crc32

from jevfold.demo.sources import TABLES, columns_of, files

GATEWAY_WARNING = "WARN  gateway  client certificate payments-eu-2 expires in 19 days"
_ZONES = ("UTC", "Europe/Berlin", "America/New_York", "Asia/Tokyo")
_CHANGES = ("Index {}s by {}", "Audit changes to {}.{}", "Page {}s by {}", "Validate {}.{} on save")
_FAILURE = """\
________ test_upgrade_in_a_month_with_a_clock_change[{zone}] ________

        change = prorate_change(plan(price_cents=3100), plan(price_cents=9300), period, changed_at)
>       assert change.net_cents == 5200
E       assert 5167 == 5200
E        +  where 5167 = Proration(credit_cents=2583, charge_cents=7750).net_cents

tests/billing/test_clock_change.py:16: AssertionError"""


def numbered(text: str) -> str:
    return "\n".join(f"{number}\t{line}" for number, line in enumerate(text.split("\n"), 1))


def grep(pattern: str) -> str:
    return "\n".join(
        f"{path}:{number}:{line}"
        for path, text in files().items()
        for number, line in enumerate(text.split("\n"), 1)
        if re.search(pattern, line)
    )


def git_log() -> str:
    subjects = [_CHANGES[_pick(t + c, 4)].format(t, c) for t, c in _columns()]
    subjects.sort(key=lambda subject: _pick(subject, 1000))
    subjects.insert(11, "Store period edges in UTC instead of local time")
    return "\n".join(f"{_pick(subject, 1 << 28):07x} {subject}" for subject in subjects)


def worker_log() -> str:
    lines = []
    for number in range(150):
        seed, zone = f"invoice {number}", _ZONES[_pick(f"zone of {number * 7}", 997) % 4]
        days = 30 if zone in _ZONES[1:3] else 31
        event = (
            f"INFO  renewal  issued INV-{20400 + number} total_cents={_pick(seed, 400) * 50 + 900}",
            f"INFO  payment  settled ref=ch_{_pick(seed, 1 << 32):08x} in {_pick(seed, 900)} ms",
            f"DEBUG prorate  subscription={_pick(seed, 9000)} zone={zone} period_days={days}",
        )[number % 3]
        clock = f"2025-03-06T02:{number // 6:02}:{number % 6 * 10 + _pick(seed, 9):02}Z"
        lines.append(f"{clock} {GATEWAY_WARNING if number == 58 else event}")
    return "\n".join(lines)


def pytest_run(regression: bool = False, fixed: bool = False) -> str:
    tests = {
        f"tests/store/test_{table}s.py::test_{case.format(column)}": True
        for table, column in _columns()
        for case in ("pages_by_{}", "set_{}_is_audited", "set_{}_refuses_a_stale_row")
    }
    failing = _ZONES[1:3] if regression and not fixed else ()
    for zone in _ZONES if regression else ():
        name = "tests/billing/test_clock_change.py::test_upgrade_in_a_month_with_a_clock_change"
        tests[f"{name}[{zone}]"] = zone not in failing
    lines = ["=" * 20 + " test session starts " + "=" * 20, f"collected {len(tests)} items", ""]
    for done, (name, passed) in enumerate(sorted(tests.items()), 1):
        lines.append(f"{name} {'PASSED' if passed else 'FAILED'} [{done * 100 // len(tests):3}%]")
    lines += ["", *(_FAILURE.format(zone=zone) for zone in failing)]
    failed = f"{len(failing)} failed, " if failing else ""
    return "\n".join(
        [*lines, f"======== {failed}{len(tests) - len(failing)} passed in 4.1s ========"]
    )


def affected_invoices() -> str:
    rows = [" number    | time_zone        | total_cents", "-" * 44]
    for number in range(20400, 20548, 4):
        zone, cents = _ZONES[1 + _pick(str(number), 997) % 2], 900 + _pick(str(number), 7000)
        rows.append(f" INV-{number} | {zone:<16} | {cents:>11}")
    return "\n".join([*rows, f"({len(rows) - 2} rows)"])


def _columns() -> list[tuple[str, str]]:
    return [(table, column) for table in TABLES for column in columns_of(table)]


def _pick(seed: str, below: int) -> int:
    return crc32(seed.encode()) % below
