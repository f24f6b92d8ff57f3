#!/usr/bin/env python3
"""Time the report on a snapshot with 10,000 cron groups that fire each second: schedule.py

Fails if a report takes more than a second, or if its week does not have every firing.
"""

import csv
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

from measure import analyze, build, in_turns

GROUPS = 10_000
ROUNDS = 5
MOST_SECONDS = 1.0
# Two days before the clocks go forward in Berlin, so that the week has a day that must be taken apart.
NOW_MS = 1_774_571_234_000
ZONES = ["UTC", "Asia/Shanghai", "Europe/Berlin", "America/New_York"]
TABLES = ["TRIGGERS", "CRON_TRIGGERS", "JOB_DETAILS", "FIRED_TRIGGERS", "SCHEDULER_STATE", "LOCKS"]

Record = dict[str, object]


def on_time(number: int) -> Record:
    return {"class": f"shop.Job{number}", "cron": "* * * * * ?", "last_previous_ms": NOW_MS}


def behind(number: int) -> Record:
    """Each group has an expression of its own, and has skipped some hours of runs."""
    cron = f"0-{number % 58},{number % 58 + 1}-59 * * * * ? 2026-{2027 + number // 58}"
    return {"class": f"shop.Job{number % 100}", "cron": cron, "last_previous_ms": NOW_MS - 1000 * (number + 4000)}


def snapshot(group: Callable[[int], Record]) -> str:
    tables: Record = {"schema": "app", "prefix": "QRTZ_"}
    scheduler: Record = {**tables, "scheduler": "main"}
    header: Record = {"qrtz": "snapshot", "format": 1, "revision": 2, "engine": "mysql", "backslash": "\\\\"}
    server: Record = {"qrtz": "server", "version": "8.4.2", "account": "monitor", "max_connections": 151}
    records: list[Record] = [
        {**header, "samples": 0, "max_sets": 2000, "at_ms": NOW_MS},
        {**server, "is_read_only": False, "sees_sessions": 1, "keeps_statements": 0, "sees_statements": 0},
        {"qrtz": "done", "part": "tables"},
        {"qrtz": "done", "part": "indexes"},
        {"qrtz": "done", "part": "orphans", **tables},
    ]
    access: Record = {"has_sched_name": 1, "is_granted": 1, "is_safe": True}
    records += [{"qrtz": "table", **tables, "name": f"QRTZ_{name}", **access} for name in TABLES]
    idle: Record = dict.fromkeys(["due", "overdue", "misfired", "due_soon", "due_soon_again", "late", "passed_over"], 0)
    for reading in (1, 2):
        records.append({"qrtz": "counters", "reading": reading, "at_ms": NOW_MS + 100 * reading, "uptime_s": 90_000})
        records.append({"qrtz": "counted", **tables, "reading": reading, "at_ms": NOW_MS + 100 * reading})
        waiting: Record = {"state": "WAITING", "total": GROUPS, "next_fire": NOW_MS + 1000, "last_fire": NOW_MS}
        records.append({"qrtz": "triggers", **scheduler, "reading": reading, **waiting, **idle})
    records.append({"qrtz": "jobs", **tables, "at_ms": NOW_MS, "max_triggers": 100_000})
    records.append({"qrtz": "schedule", **scheduler, "triggers": GROUPS})
    usual: Record = {"triggers": 1, "is_nonconcurrent": 0, "misfire": 2, "has_calendar": 0, "next_ms": NOW_MS + 1000}
    for number in range(GROUPS):
        fields = group(number)
        rest: Record = {"zone": ZONES[number % len(ZONES)], "first_previous_ms": fields["last_previous_ms"]}
        records.append({"qrtz": "group", **scheduler, **usual, **fields, **rest})
    records.append({"qrtz": "end"})
    return "".join(json.dumps(record) + "\n" for record in records)


def main() -> None:
    build()
    with tempfile.TemporaryDirectory() as folder:
        paths = {group: Path(folder, f"{group.__name__}.snapshot") for group in (on_time, behind)}
        for group, path in paths.items():
            path.write_text(snapshot(group))
        all_runs = in_turns([analyze(path, out=path.stem) for path in paths.values()], ROUNDS)
        for path, runs in zip(paths.values(), all_runs, strict=True):
            print(f"{GROUPS:,} groups, {path.stem.replace('_', ' ')}: {runs.seconds:.2f} s, {runs.peak_mb:.0f} MB")
            with Path(folder, path.stem, "schedule.csv").open(encoding="utf-8") as week:
                if {row["firings"] for row in csv.DictReader(week)} != {str(60 * GROUPS)}:
                    raise SystemExit("the week does not have 60 firings of each group in each minute")
        if max(runs.seconds for runs in all_runs) > MOST_SECONDS:
            raise SystemExit(f"a report took more than {MOST_SECONDS} s")


if __name__ == "__main__":
    main()
