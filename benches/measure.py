"""What the benchmark scripts share: building the product, and timing a command."""

import csv
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

PROJECT = Path(__file__).resolve().parent.parent
# QRTZ_BINARY names another build, such as the static one in target/dist.
BINARY = Path(os.environ.get("QRTZ_BINARY", PROJECT / "target/release/qrtz-digest")).resolve()

Command = list[str | Path]


@dataclass
class Cost:
    seconds: float
    processor_seconds: float
    peak_mb: float
    exit_code: int


def build() -> None:
    if "QRTZ_BINARY" not in os.environ:
        subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=PROJECT, check=True)


def once(command: Command) -> Cost:
    # GNU time reports the command's own memory. Asking the kernel would count this script's too.
    with tempfile.NamedTemporaryFile("r") as usage:
        started = time.perf_counter()
        timed: Command = ["/usr/bin/time", "-qf", "%U %S %M", "-o", usage.name, *command]
        done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
        seconds = time.perf_counter() - started
        user_s, system_s, peak_kb = map(float, usage.read().split())
        return Cost(seconds, user_s + system_s, peak_kb / 1000, done.returncode)


@dataclass
class Runs:
    """One command's cost in each round."""

    costs: list[Cost]

    @property
    def seconds(self) -> float:
        return median(cost.seconds for cost in self.costs)

    @property
    def processor_seconds(self) -> float:
        return median(cost.processor_seconds for cost in self.costs)

    @property
    def peak_mb(self) -> float:
        return max(cost.peak_mb for cost in self.costs)

    def times(self, other: "Runs") -> float:
        return median(ours.seconds / theirs.seconds for ours, theirs in zip(self.costs, other.costs, strict=True))


def in_turns(commands: list[Command], rounds: int) -> list[Runs]:
    """A shared machine slows each core by itself, and in spells. So commands take turns, and medians count.

    The fastest run would favour a command that needs one quiet core over a command that needs two.
    """
    os.sync()
    by_command = list(zip(*([once(command) for command in commands] for _ in range(rounds)), strict=True))
    for command, costs in zip(commands, by_command, strict=True):
        if any(cost.exit_code for cost in costs):
            raise SystemExit(f"failed: {command}")
    return [Runs(list(costs)) for costs in by_command]


def analyze(log: Path, *flags: str, out: str = "report") -> Command:
    return [BINARY, "analyze", log, "--out", log.parent / out, "--pool-size", "10", *flags]


def statements_reported(log: Path) -> int:
    with (log.parent / "report/inputs.csv").open(encoding="utf-8") as inputs:
        return sum(int(row["statements"] or 0) for row in csv.DictReader(inputs))
