#!/usr/bin/env python3
"""Compare qrtz-digest with wc -l, the decompressors, pt-query-digest and pgBadger: compare.py [MEGABYTES]

Needs Debian's percona-toolkit, pgbadger, zstd and time, and five times the size in free disk and memory.
"""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import logs
from measure import Command, analyze, build, in_turns, once, statements_reported

# The Perl tools would take minutes on the whole log.
RIVAL_MEGABYTES = 30
ROUNDS = 11
# For runs that take seconds.
FEW_ROUNDS = 5


def megabytes_of(log: Path) -> float:
    return log.stat().st_size / 1e6


def twice_at_once(log: Path) -> Command:
    """Two runs that share nothing, which shows what a second core can give on this machine."""
    first, second = (shlex.join(map(str, analyze(log, "--threads", "1", out=out))) for out in ("first", "second"))
    return ["sh", "-c", f"{first} & {second} && wait $!"]


def against_wc(name: str, log: Path, rounds: int = ROUNDS) -> float:
    commands: list[Command] = [
        ["wc", "-l", log],
        analyze(log, "--threads", "2"),
        analyze(log, "--threads", "1"),
        twice_at_once(log),
    ]
    counting, ours, alone, twice = in_turns(commands, rounds)
    print(
        f"{name}: {ours.seconds:.2f} s (at best {min(cost.seconds for cost in ours.costs):.2f}), "
        f"{ours.times(counting):.1f} times wc -l; "
        f"{alone.times(ours):.2f} times one thread's speed (two separate runs: {2 * alone.times(twice):.2f}); "
        f"{ours.peak_mb:.0f} MB, or {once(analyze(log, '--threads', '32')).peak_mb:.0f} MB on 32 threads"
    )
    return ours.seconds


def against_decompressors(log: Path) -> None:
    for program, suffix, rounds in (("zstd", "zst", ROUNDS), ("gzip", "gz", FEW_ROUNDS)):
        subprocess.run([program, "-qkf", log], check=True)
        packed = Path(f"{log}.{suffix}")
        ours, unpacking, plain = in_turns([analyze(packed), [program, "-dc", packed], analyze(log)], rounds)
        print(
            f"  as {suffix}: {ours.seconds:.2f} s, {ours.times(unpacking):.2f} times {program} -dc, "
            f"{ours.times(plain):.2f} times the plain file"
        )


def against_rival(log_format: str, folder: Path, our_mb_per_s: float) -> None:
    log = logs.write(folder / "small.log", logs.copies(log_format), RIVAL_MEGABYTES)
    result = folder / "rival.json"
    command: Command
    keys: tuple[str, ...]
    if log_format == "mysql":
        command = ["sh", "-c", 'pt-query-digest --no-version-check --output json "$0" > "$1"', log, result]
        name, keys = "pt-query-digest", ("global", "query_count")
    else:
        command = ["pgbadger", "-q", "-j", "2", "-f", "stderr", "-p", "%m [%p] %q%u@%d ", "-o", result, log]
        name, keys = "pgBadger", ("overall_stat", "postgres", "queries_number")
    rate = megabytes_of(log) / once(command).seconds
    counted = json.loads(result.read_text("latin-1"), strict=False)
    for key in keys:
        counted = counted[key]
    once(analyze(log))
    if counted != statements_reported(log):
        raise SystemExit(f"{name} counts {counted} statements, and qrtz-digest {statements_reported(log)}")
    print(f"  {name}: {rate:.1f} MB/s, {our_mb_per_s / rate:.0f} times slower; both count {counted:,} statements")


def many_small_files(folder: Path) -> None:
    (folder / "many").mkdir()
    text = logs.sample("mysql").encode("latin-1")
    for number in range(10_000):
        (folder / f"many/{number}.log").write_bytes(text[: text.index(b"# Time", 20_000)])
    [cost] = in_turns([analyze(folder / "many")], FEW_ROUNDS)
    print(f"10,000 files of 20 KB: {cost.seconds:.2f} s, {cost.peak_mb:.0f} MB")
    shutil.rmtree(folder / "many")


def main() -> None:
    megabytes = float(sys.argv[1]) if len(sys.argv) > 1 else 1000
    build()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for log_format in ("mysql", "stderr", "csvlog", "jsonlog"):
            log = logs.write(folder / "big.log", logs.copies(log_format), megabytes)
            seconds = against_wc(log_format, log)
            if log_format in ("mysql", "stderr"):
                against_decompressors(log)
                against_rival(log_format, folder, megabytes_of(log) / seconds)
        against_wc("mysql, 30,000 classes from 20 users on 200 hosts", logs.write(log, logs.busy(), megabytes))
        against_wc("an application's log", logs.write(log, logs.application(), megabytes))
        for layout in logs.APPLICATION_LAYOUTS:
            against_wc(f"an application's log {layout}", logs.write(log, logs.application_as(layout), megabytes))
        many_small_files(folder)
        for name, parts, size in (
            ("100,000 classes that recur", logs.sharded(), megabytes),
            ("every statement of another class", logs.distinct(), megabytes),
            ("four times the size", logs.copies("mysql"), 4 * megabytes),
        ):
            against_wc(f"mysql, {name}", logs.write(folder / "big.log", parts, size), FEW_ROUNDS)


if __name__ == "__main__":
    main()
