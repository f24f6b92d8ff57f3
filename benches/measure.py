"""What the benchmark scripts share: building the product, and timing a command."""

import csv
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
BINARY = PROJECT / "target/release/qrtz-digest"

Command = list[str | Path]


@dataclass
class Cost:
    seconds: float
    peak_mb: float
    exit_code: int


def build() -> None:
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=PROJECT, check=True)


def once(command: Command) -> Cost:
    # GNU time reports the command's own memory. Asking the kernel would count this script's too.
    with tempfile.NamedTemporaryFile("r") as peak_kb:
        started = time.perf_counter()
        timed: Command = ["/usr/bin/time", "-qf", "%M", "-o", peak_kb.name, *command]
        done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
        return Cost(time.perf_counter() - started, int(peak_kb.read()) / 1000, done.returncode)


def fastest(commands: list[Command], rounds: int) -> list[Cost]:
    """Each command's shortest time and largest memory.

    Other work on the machine only ever adds time, and it comes in spells, so the commands take turns.
    """
    os.sync()
    by_command = list(zip(*([once(command) for command in commands] for _ in range(rounds)), strict=True))
    for command, costs in zip(commands, by_command, strict=True):
        if any(cost.exit_code for cost in costs):
            raise SystemExit(f"failed: {command}")
    return [Cost(min(cost.seconds for cost in costs), max(cost.peak_mb for cost in costs), 0) for costs in by_command]


def analyze(log: Path, *flags: str) -> Command:
    return [BINARY, "analyze", log, "--out", log.parent / "report", "--pool-size", "10", *flags]


def statements_reported(log: Path) -> int:
    with (log.parent / "report/inputs.csv").open(encoding="utf-8") as inputs:
        return sum(int(row["statements"] or 0) for row in csv.DictReader(inputs))
