#!/usr/bin/env python3
"""Measure the size of a history, and the time of a night's run, over a year of 50 servers: history.py

Fails if the history does not hold each statement once.
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median

from growth import sick
from measure import analyze, build, once

SERVERS = 50
DATABASES = 4
DAYS = 365
DAY_S = 86_400


def main() -> None:
    build()
    with tempfile.TemporaryDirectory() as folder:
        logs, history = Path(folder, "logs"), Path(folder, "history.db")
        costs, statements = [], 0
        for day in range(DAYS):
            for server in range(SERVERS):
                text = "".join(sick(f"jobs{database}", day * DAY_S, server) for database in range(DATABASES))
                statements += text.count("# Query_time")
                (logs / f"db{server}").mkdir(parents=True, exist_ok=True)
                with (logs / f"db{server}/slow.log").open("a") as log:
                    log.write(text)
            costs.append(once(analyze(logs, "--history", str(history), "--only-changes")))
        with closing(sqlite3.connect(history)) as database:
            [(stored,)] = database.execute("SELECT sum(statements) FROM days")
        first_s, last_s = (median(cost.seconds for cost in week) for week in (costs[:7], costs[-7:]))
        print(
            f"{history.stat().st_size / 1e6:.1f} MB; a run takes {first_s:.2f} s in the first week, "
            f"and {last_s:.2f} s and {costs[-1].peak_mb:.0f} MB in the last"
        )
        if stored != statements:
            raise SystemExit(f"the logs have {statements} statements, and the history {stored}")


if __name__ == "__main__":
    main()
