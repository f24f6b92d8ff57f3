"""Large logs, grown from the samples."""

import gzip
import json
import random
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

from measure import PROJECT

# Sample text is handled as Latin-1, which keeps every byte as it is.
MINUTE = re.compile(r"(\d{4}-\d\d-\d\d)([T ])(\d\d:\d\d)")
VALUE = re.compile(r"(?<=sync-)\d|(?<=\D179)\d(?=\d{9}\D)")
SHOP_TABLE = re.compile(r"(?<=FROM orders)|(?<=UPDATE orders)")
MESSAGE = re.compile(r"(?m)^(\S+ \S+ UTC) \[(\d+)\] (\w+)@(\w+) LOG:  (.*(?:\n\t.*)*)(?:\n.* DETAIL:  (.*))?")
APPLICATION_TABLES = 500
MAX_CLASSES = 100_000
QUARTZ_MESSAGES = [
    ("o.s.s.quartz.LocalDataSourceJobStore", "Handling 3 trigger(s) that missed their scheduled fire-time."),
    ("com.zaxxer.hikari.pool.HikariPool", "HikariPool-1 - Pool stats (total=10, active=4, idle=6, waiting=0)"),
]


def as_csvlog(found: re.Match[str]) -> str:
    time, process, user, database, message, detail = (field or "" for field in found.groups())
    texts = ",".join('"' + text.replace('"', '""') + '"' if text else "" for text in (message, detail))
    session = f'{process},"127.0.0.1:59670",6b2e8ceb.{int(process):x},149,"SELECT",{time},6/9,868'
    return f'{time},"{user}","{database}",{session},LOG,00000,{texts},,,,,,,,"JDBC","client backend",,0\n'


def as_jsonlog(found: re.Match[str]) -> str:
    time, process, user, database, message, detail = found.groups()
    record = {"timestamp": time, "user": user, "dbname": database, "pid": int(process), "remote_host": "127.0.0.1"}
    record |= {"remote_port": 59670, "session_id": "6b2e8ceb.1146", "line_num": 149, "ps": "SELECT"}
    record |= {"session_start": time, "vxid": "6/9", "txid": 868, "error_severity": "LOG", "message": message}
    record |= {"detail": detail} if detail else {}
    record |= {"application_name": "JDBC", "backend_type": "client backend", "query_id": 0}
    return json.dumps(record, separators=(",", ":"), ensure_ascii=False) + "\n"


def sample(log_format: str) -> str:
    name = "mysql-no-index" if log_format == "mysql" else "postgres-healthy"
    text = gzip.decompress(next(PROJECT.glob(f"samples/*/{name}.log.gz")).read_bytes()).decode("latin-1")
    convert = {"csvlog": as_csvlog, "jsonlog": as_jsonlog}.get(log_format)
    return "".join(map(convert, MESSAGE.finditer(text))) if convert else text


def copies(log_format: str) -> Iterator[bytes]:
    """The sample again and again: each copy a minute later, with other values and another application table."""
    text = SHOP_TABLE.sub("_{table}", VALUE.sub(r"\g<0>{value}", sample(log_format)))
    minutes = set(MINUTE.findall(text))
    for copy in count():
        moved = text.replace("{table}", str(copy % APPLICATION_TABLES)).replace("{value}", str(copy))
        for day, separator, minute in sorted(minutes, reverse=True):
            later = datetime.fromisoformat(f"{day} {minute}") + timedelta(minutes=copy)
            moved = moved.replace(day + separator + minute, later.isoformat(separator, "minutes"))
        yield moved.encode("latin-1")


def on_tables(tables: Iterable[int]) -> Iterator[bytes]:
    """A MySQL log with one statement for each of `tables`. Durations spread over four powers of ten."""
    chance = random.Random(1)
    for number, table in enumerate(tables):
        yield (
            "# Time: 2025-03-04T01:00:00.000000Z\n# User@Host: a[a] @  [192.0.2.1]  Id: 1\n"
            f"# Query_time: {10 ** chance.uniform(-4, 0):.6f}  Lock_time: 0.000004 Rows_sent: 1  Rows_examined: 1\n"
            "SET timestamp=1741050000;\n"
            f"SELECT id, status, total FROM t{table} WHERE id = {number} AND status IN ('a', 'b');\n"
        ).encode()


def distinct() -> Iterator[bytes]:
    """No two statements are of one class."""
    return on_tables(count())


def sharded() -> Iterator[bytes]:
    """As many classes as get a row, each of them all through the log."""
    chance = random.Random(2)
    return on_tables(chance.randrange(MAX_CLASSES) for _ in count())


def busy() -> Iterator[bytes]:
    """A production server: 30,000 classes that recur in random order, from 20 users on 200 hosts, 200 each second."""
    chance, start = random.Random(3), datetime(2025, 3, 4)
    for number in count():
        user, host, table = chance.randrange(20), chance.randrange(200), chance.randrange(30_000)
        end = start + timedelta(milliseconds=5 * number)
        yield (
            f"# Time: {end.isoformat(timespec='microseconds')}Z\n"
            f"# User@Host: app{user}[app{user}] @  [10.0.0.{host}]  Id: {200 * user + host}\n"
            f"# Query_time: {10 ** chance.uniform(-4, 0):.6f}  Lock_time: 0.000004 "
            f"Rows_sent: {chance.randrange(50)}  Rows_examined: {chance.randrange(9000)}\n"
            f"SET timestamp={1741046400 + number // 200};\n"
            f"SELECT id, status, total, note{table % 60} FROM orders_{table // 60} "
            f"WHERE tenant_id = {chance.randrange(10**6)} AND status IN ('new', 'paid') ORDER BY id DESC LIMIT 50;\n"
        ).encode()


def application() -> Iterator[bytes]:
    """A Spring Boot application's log, in which one line in a thousand is Quartz's or the pool's."""
    chance, start = random.Random(4), datetime(2025, 3, 4)
    yield next(PROJECT.glob("samples/*/app.log")).read_bytes().replace(b"2026-12-29", b"2025-03-03")
    for number in count():
        time = (start + timedelta(milliseconds=5 * number)).isoformat(timespec="milliseconds")
        logger, message = "com.example.shop.OrderService", f"Order {chance.randrange(10**9)} was accepted for payment"
        if number % 1000 == 0:
            logger, message = chance.choice(QUARTZ_MESSAGES)
        yield f"{time}Z  INFO 21325 --- [shop] [nio-8080-exec-{number % 10}] {logger:<40} : {message}\n".encode()


APPLICATION_LAYOUTS: dict[str, Callable[[int, bytes], bytes]] = {
    "without dates": lambda _, line: re.sub(rb"^\d{4}-\d\d-\d\dT(\S+)Z", rb"\1", line),
    "behind containers' names": lambda number, line: b"shop-%d  | " % (1 + number // 7 % 2) + line,
    "behind syslog's headers": lambda _, line: b"Mar  4 01:02:03 host java[12]: " + line,
}


def application_as(layout: str) -> Iterator[bytes]:
    lines = (line for part in application() for line in part.splitlines(keepends=True))
    return (APPLICATION_LAYOUTS[layout](number, line) for number, line in enumerate(lines))


def write(path: Path, parts: Iterator[bytes], megabytes: float) -> Path:
    with path.open("wb") as log:
        while log.tell() < megabytes * 1e6:
            log.write(next(parts))
    return path
