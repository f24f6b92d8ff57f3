#!/usr/bin/env python3
"""Measure the memory for a fleet whose servers each have a year of logs: fleet.py [SERVERS]

Fails if 200 servers take more than 400 MB. Needs Debian's time.
"""

import random
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from growth import MISFIRE_COUNT, POLL
from measure import analyze, build, in_turns

SERVERS = 200
MAX_MB_PER_SERVER = 2
ROUNDS = 1
# A log with a threshold has a few statements an hour, and so has one in nearly every hour of the year.
GAP = timedelta(minutes=20)
START = datetime(2025, 1, 1, tzinfo=UTC)
ROW_LOCK = "SELECT * FROM QRTZ_LOCKS WHERE SCHED_NAME = 'main' AND LOCK_NAME = 'TRIGGER_ACCESS' FOR UPDATE"
STATEMENTS = [POLL, MISFIRE_COUNT, ROW_LOCK, *(f"SELECT id FROM orders WHERE c{column} = 7" for column in range(20))]


def year() -> str:
    chance = random.Random(6)
    records = []
    for number in range(timedelta(days=365) // GAP):
        end = START + number * GAP + timedelta(seconds=chance.uniform(0, 600))
        records.append(
            f"# Time: {end:%Y-%m-%dT%H:%M:%S.%f}Z\n# User@Host: a[a] @  [192.0.2.{number % 4}]  Id: {number % 50}\n"
            f"# Query_time: {chance.uniform(1, 3):.6f}  Lock_time: 0.000004 Rows_sent: 1  Rows_examined: 200000\n"
            f"use jobs;\nSET timestamp={int(end.timestamp())};\n{chance.choice(STATEMENTS)};\n"
        )
    return "".join(records)


def write_fleet(logs: Path, servers: int) -> None:
    text = year()
    for number in range(servers):
        (logs / f"db{number}").mkdir(parents=True)
        # Equal files would be taken for copies of one log.
        (logs / f"db{number}/slow.log").write_text(text.replace("192.0.2.", f"10.{number // 250}.{number % 250}."))


def main() -> None:
    servers = int(sys.argv[1]) if len(sys.argv) > 1 else SERVERS
    build()
    with tempfile.TemporaryDirectory() as folder:
        logs = Path(folder) / "logs"
        write_fleet(logs, servers)
        (runs,) = in_turns([analyze(logs)], ROUNDS)
        print(f"{servers} servers with a year of logs each: {runs.seconds:.1f} s and {runs.peak_mb:.0f} MB")
        raise SystemExit(runs.peak_mb > MAX_MB_PER_SERVER * max(servers, SERVERS))


if __name__ == "__main__":
    main()
