#!/usr/bin/env python3
"""Check that ten times the files, the sick databases or the servers take at most 12 times the processor time: growth.py

Fails if one takes more.
"""

import resource
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

from measure import Command, analyze, build

FACTOR = 10
# Sorting and a cache that no longer holds everything cost a little more than the factor itself.
MAX_RATIO = 12
ROUNDS = 3
POLL = (
    "SELECT TRIGGER_NAME FROM QRTZ_TRIGGERS WHERE SCHED_NAME = 'main' AND TRIGGER_STATE = 'WAITING' "
    "AND NEXT_FIRE_TIME <= 1741050000000 ORDER BY NEXT_FIRE_TIME ASC, PRIORITY DESC"
)
MISFIRE_COUNT = (
    "SELECT COUNT(TRIGGER_NAME) FROM QRTZ_TRIGGERS WHERE SCHED_NAME = 'main' AND NOT (MISFIRE_INSTR = -1) "
    "AND NEXT_FIRE_TIME < 1741050000000 AND TRIGGER_STATE = 'WAITING'"
)


def sick(database: str, start_s: int, session: int) -> str:
    """A few minutes of a scheduler that has no index for its poll."""
    return "".join(
        f"# User@Host: a[a] @  [192.0.2.1]  Id: {session}\n"
        "# Query_time: 0.300000  Lock_time: 0.000004 Rows_sent: 1  Rows_examined: 200000\n"
        f"use {database};\nSET timestamp={1741050000 + start_s + 25 * step};\n{sql};\n"
        for step, sql in enumerate([POLL, POLL, MISFIRE_COUNT] * 3)
    )


def rotated_files(logs: Path, count: int) -> None:
    """Lengths all differ, which is the costly case for `--state`. Their mean is the same at any count."""
    for number in range(count):
        padding = " " * (3000 * number // count)
        (logs / f"slow.log.{number}").write_text(sick("jobs", 600 * number, number) + padding + "\n")


def sick_databases(logs: Path, count: int) -> None:
    (logs / "slow.log").write_text("".join(sick(f"tenant{number}", 0, number) for number in range(count)))


def fleet(logs: Path, count: int) -> None:
    for number in range(count):
        (logs / f"db{number}").mkdir()
        (logs / f"db{number}/slow.log").write_text(sick("jobs", 0, number))


def restarts(logs: Path, count: int) -> None:
    """The application's rotated logs. In each, another process starts the scheduler."""
    for number in range(count):
        node = f"shop{1741050000000 + number * 3_600_000}"
        messages = [
            f"Scheduler meta-data: Quartz Scheduler (v2.3.2) 'main' with instanceId '{node}'",
            f"Scheduler main_$_{node} started.",
            "Handling 3 trigger(s) that missed their scheduled fire-time.",
            f"Scheduler main_$_{node} shutdown complete.",
        ]
        times = (datetime(2025, 3, 4, 1) + timedelta(hours=number, minutes=10 * step) for step in range(len(messages)))
        lines = (
            f"{time:%Y-%m-%dT%H:%M:%S}.000Z  INFO {number + 100} --- [main] o.q.core.QuartzScheduler : {message}\n"
            for time, message in zip(times, messages, strict=True)
        )
        (logs / f"app.log.{count - number}").write_text("".join(lines))


def processor_seconds(command: Command) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return used() - before


def plain_run(logs: Path) -> float:
    shutil.rmtree(logs.parent / "report", ignore_errors=True)
    return processor_seconds(analyze(logs))


def second_run(logs: Path) -> float:
    return processor_seconds(analyze(logs, "--state", str(logs.parent / "state.json")))


def first_run(logs: Path) -> float:
    (logs.parent / "state.json").unlink(missing_ok=True)
    return second_run(logs)


# What grows, how to write it, its smaller size, and what is timed. A first run leaves the state for the second.
CASES: list[tuple[str, Callable[[Path, int], None], int, list[Callable[[Path], float]]]] = [
    ("files with --state", rotated_files, 150, [first_run, second_run]),
    ("sick databases", sick_databases, 2000, [plain_run]),
    ("servers", fleet, 100, [plain_run]),
    ("rotated slow logs", rotated_files, 1000, [plain_run]),
    ("rotated application logs with a restart in each", restarts, 1000, [plain_run]),
]


def main() -> None:
    build()
    failures = 0
    for name, write, size, runs in CASES:
        with tempfile.TemporaryDirectory() as folder:
            small, large = (Path(folder, part, "logs") for part in ("small", "large"))
            for logs, count in (small, size), (large, size * FACTOR):
                logs.mkdir(parents=True)
                write(logs, count)
            for run in runs:
                rounds = [(run(small), run(large)) for _ in range(ROUNDS)]
                few_s, many_s = (median(seconds) for seconds in zip(*rounds, strict=True))
                failures += many_s > MAX_RATIO * few_s
                print(
                    f"{size:,} and {size * FACTOR:,} {name}, {run.__name__.replace('_', ' ')}: "
                    f"{few_s:.3f} s and {many_s:.3f} s, {many_s / few_s:.1f} times",
                    flush=True,
                )
    raise SystemExit(failures > 0)


if __name__ == "__main__":
    main()
