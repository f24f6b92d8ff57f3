#!/usr/bin/env python3
"""Time slow logs in the envelopes that consoles and containers put around them: exports.py [MEGABYTES]

Fails if an export does not give all its statements. Needs Debian's time.
"""

import json
import random
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

from measure import analyze, build, in_turns, statements_reported

ROUNDS = 5
START = datetime(2025, 3, 4)


@dataclass
class Execution:
    end: datetime
    account: str
    session: int
    seconds: float
    rows: int
    sql: str

    def record(self) -> str:
        return (
            f"# Time: {self.end.isoformat(timespec='microseconds')}Z\n# User@Host: {self.account}  Id: {self.session}\n"
            f"# Query_time: {self.seconds:.6f}  Lock_time: 0.000004 Rows_sent: 1  Rows_examined: {self.rows}\n"
            f"use shop;\n{self.sql};\n"
        )


def executions() -> Iterator[Execution]:
    """500 classes from 20 hosts, 200 statements each second."""
    chance = random.Random(4)
    for number in count():
        host = chance.randrange(20)
        sql = (
            f"SELECT id, status, total, note FROM orders_{chance.randrange(500)} "
            f"WHERE tenant_id = {chance.randrange(10**6)} AND status IN ('new', 'paid') ORDER BY id DESC LIMIT 50"
        )
        end = START + timedelta(milliseconds=5 * number)
        account = f"app[app] @  [10.0.0.{host}]"
        yield Execution(end, account, host + 1, 10 ** chance.uniform(-4, -2.5), chance.randrange(9000), sql)


def as_table(row: Execution) -> str:
    """The server's own file of mysql.slow_log."""
    times = f'"00:00:0{row.seconds:.6f}","00:00:00.000004"'
    end = row.end.isoformat(" ", "microseconds")
    return f'"{end}","{row.account}",{times},1,{row.rows},"shop",0,0,1,"{row.sql}",{row.session}\n'


def as_docker(row: Execution) -> str:
    """Docker has an entry for each line."""
    stamp = f"{row.end.isoformat(timespec='microseconds')}123Z"
    entries = ({"log": line, "stream": "stdout", "time": stamp} for line in row.record().splitlines(keepends=True))
    return "".join(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries)


def as_cloudwatch(row: Execution) -> str:
    at_ms = (row.end - datetime(1970, 1, 1)) // timedelta(milliseconds=1)
    return json.dumps({"logStreamName": "db1", "timestamp": at_ms, "message": row.record()}) + "\n"


def main() -> None:
    megabytes = float(sys.argv[1]) if len(sys.argv) > 1 else 300
    build()
    layouts = {"mysql.slow_log as CSV": as_table, "Docker's JSON": as_docker, "CloudWatch's JSON": as_cloudwatch}
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "export"
        for title, layout in layouts.items():
            rows = executions()
            written = 0
            with log.open("wb") as export:
                while export.tell() < megabytes * 1e6:
                    export.write(layout(next(rows)).encode())
                    written += 1
            runs, counting = in_turns([analyze(log), ["wc", "-l", log]], ROUNDS)
            if statements_reported(log) != written:
                raise SystemExit(f"{title}: {statements_reported(log)} of {written} statements were reported")
            ratio = runs.times(counting)
            print(f"{title}: {runs.seconds:.2f} s, {ratio:.0f} times wc -l, {runs.peak_mb:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
