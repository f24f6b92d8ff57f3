#!/usr/bin/env python3
"""Time slow logs with this build and another in turns: side_by_side.py OTHER_BINARY [MEGABYTES]

Against a build without the advice, that shows what the advice adds. Needs Debian's time.
"""

import random
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import logs
from measure import Command, analyze, build, in_turns

ROUNDS = 11
TABLES = 30
COLUMNS = 12


def name(number: int) -> str:
    """It has no digits, so that no two such names are of one family."""
    return "".join(chr(ord("a") + int(digit)) for digit in str(number))


def joins() -> Iterator[bytes]:
    """Each statement is of another family, joins up to six tables, and scans."""
    chance = random.Random(5)
    for number in range(logs.MAX_CLASSES):
        tables = [f"t_{name(table)}" for table in chance.sample(range(TABLES), chance.randint(1, 6))]
        links = "".join(f" JOIN {table} ON {table}.{tables[0]}_id = {tables[0]}.id" for table in tables[1:])
        columns = [f"{chance.choice(tables)}.c_{name(chance.randrange(COLUMNS))}" for _ in range(4)]
        yield (
            "# Time: 2025-03-04T01:00:00.000000Z\n# User@Host: a[a] @  [192.0.2.1]  Id: 1\n"
            f"# Query_time: {10 ** chance.uniform(-1, 2):.6f}  Lock_time: 0.00004 Rows_sent: 9  Rows_examined: 900000\n"
            f"SELECT {tables[0]}.id AS as_{name(number)} FROM {tables[0]}{links} WHERE {columns[0]} = {number} "
            f"AND {columns[1]} IN ('new', 'paid') AND {columns[2]} > 7 ORDER BY {columns[3]} DESC LIMIT 50;\n"
        ).encode()


def compare(title: str, log: Path, other: str) -> None:
    command = analyze(log)
    others: Command = [other, *command[1:]]
    before, after = in_turns([others, command], ROUNDS)
    print(
        f"{title}: {before.seconds:.2f} s and {before.peak_mb:.0f} MB with the other, "
        f"{after.seconds:.2f} s and {after.peak_mb:.0f} MB with this one; {after.times(before):.3f} times the time"
    )


def main() -> None:
    other = sys.argv[1]
    megabytes = float(sys.argv[2]) if len(sys.argv) > 2 else 1000
    build()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "big.log"
        for title, parts in (
            ("100,000 families that join and scan", joins()),
            ("100,000 shards of one statement", islice(logs.distinct(), logs.MAX_CLASSES)),
        ):
            log.write_bytes(b"".join(parts))
            compare(title, log, other)
        for title, parts in (
            ("MySQL", logs.copies("mysql")),
            ("PostgreSQL", logs.copies("stderr")),
            ("30,000 classes from 20 users on 200 hosts", logs.busy()),
        ):
            compare(title, logs.write(log, parts, megabytes), other)


if __name__ == "__main__":
    main()
