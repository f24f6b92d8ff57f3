#!/usr/bin/env python3
"""Run qrtz-digest on extreme inputs, each at two sizes and under a cap on memory and time: limits.py

Fails if one does not end with the exit code that it should. Needs GNU time and util-linux's prlimit.
"""

import gzip
import tempfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import logs
from measure import analyze, build, once

MEMORY_CAP_BYTES = 600_000_000
TIME_CAP_S = 60
MB = 1_000_000


def mysql(sql: bytes) -> bytes:
    return b"# Query_time: 1\nSELECT 1;\n# Query_time: 1\n" + sql + b";\n# Query_time: 1\nSELECT 2;\n"


def postgres(message: bytes) -> bytes:
    return b"LOG:  duration: 1.0 ms  statement: SELECT 1\nLOG:  duration: 1.0 ms  " + message + b"\n"


def nested_gzip(layers: int) -> bytes:
    packed = mysql(b"SELECT 3")
    for _ in range(layers):
        packed = gzip.compress(packed, 0)
    return packed


# What it is, how to make it at a size, the full size, and the exit code.
CASES: list[tuple[str, Callable[[int], bytes], int, int]] = [
    ("a record over 256 MiB", lambda n: mysql(b"SELECT '" + b"123456789\n" * (n // 10) + b"'"), 600 * MB, 3),
    ("a 100 MB string", lambda n: mysql(b"SELECT '" + b"x" * n + b"'"), 100 * MB, 0),
    ("a 100 MB INSERT", lambda n: mysql(b"INSERT INTO t VALUES " + b"(1,'abc'),\n" * (n // 11) + b"(1)"), 100 * MB, 0),
    ("100 MB of SQL on PostgreSQL", lambda n: postgres(b"statement: SELECT " + b"a+b\n\t+" * (n // 6)), 100 * MB, 0),
    ("a million distinct statements", lambda n: b"".join(islice(logs.distinct(), n)), 1_000_000, 0),
    (
        "a million distinct statements on Quartz's tables",
        lambda n: b"".join(b"# Query_time: 1\nSELECT c%d FROM QRTZ_CALENDARS;\n" % i for i in range(n)),
        1_000_000,
        0,
    ),
    ("an IN list of a million values", lambda n: mysql(b"SELECT 1 WHERE a IN (" + b"123456," * n + b"1)"), 10**6, 0),
    ("SQL ten million deep", lambda n: mysql(b"SELECT 1 FROM QRTZ_LOCKS WHERE " + b"(" * n + b")" * n), 10**7, 0),
    ("a JSON plan a million deep", lambda n: postgres(b'plan:\n\t{"Plan": ' + b'{"Plans": [' * n), 10**6, 0),
    ("a JSON export a million deep", lambda n: b'{"a":' * n + b"1" + b"}" * n, 10**6, 2),
    ("1,000 layers of gzip", nested_gzip, 1000, 2),
]


def main() -> None:
    build()
    with tempfile.TemporaryDirectory() as folder:
        log, failures = Path(folder, "input"), 0
        for name, make, size, exit_code in CASES:
            costs = []
            for part in (size // 2, size):
                log.write_bytes(make(part))
                caps = [f"--data={MEMORY_CAP_BYTES}", f"--cpu={TIME_CAP_S}"]
                costs.append(once(["prlimit", *caps, *analyze(log, "--threads", "2")]))
            half, full = costs
            report_mb = sum(file.stat().st_size for file in log.parent.glob("report/*")) / MB if exit_code != 2 else 0
            failures += full.exit_code != exit_code
            print(
                f"{name}: exit {full.exit_code}, {full.seconds:.2f} s ({half.seconds:.2f} s at half the size), "
                f"{full.peak_mb:.0f} MB, a report of {report_mb:.2f} MB"
            )
    raise SystemExit(failures > 0)


if __name__ == "__main__":
    main()
