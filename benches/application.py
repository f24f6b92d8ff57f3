#!/usr/bin/env python3
"""Time the application's files in which nearly everything matters: application.py [MEGABYTES]

Fails if a log of stack traces takes more than 20 times as long as `wc -l`. Needs Debian's time.
"""

import json
import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import chain, count
from pathlib import Path

import logs
from measure import PROJECT, analyze, build, in_turns

ROUNDS = 5
MAX_TIMES_WC = 20
DUMPS = 1000
REQUEST_THREADS = 100
TASKS = 50
START = datetime(2025, 3, 4)
PROXY = [
    "org.springframework.aop.framework.ReflectiveMethodInvocation.proceed(ReflectiveMethodInvocation.java:184)",
    "org.springframework.transaction.interceptor.TransactionInterceptor.invoke(TransactionInterceptor.java:119)",
    "org.springframework.aop.framework.CglibAopProxy$DynamicAdvisedInterceptor.intercept(CglibAopProxy.java:717)",
    "java.base/jdk.internal.reflect.DirectMethodHandleAccessor.invoke(DirectMethodHandleAccessor.java:103)",
]
WORKER = [
    "org.springframework.scheduling.quartz.QuartzJobBean.execute(QuartzJobBean.java:75)",
    "org.quartz.core.JobRunShell.run(JobRunShell.java:202)",
    "org.quartz.simpl.SimpleThreadPool$WorkerThread.run(SimpleThreadPool.java:573)",
]

Layout = Callable[[str, str, str, str], str]


def as_text(time: str, thread: str, message: str, trace: str) -> str:
    return f"{time}Z ERROR 21325 --- [shop] [{thread}] org.quartz.core.JobRunShell : {message}\n\n{trace}\n"


def as_json(time: str, thread: str, message: str, trace: str) -> str:
    record = {"@timestamp": f"{time}Z", "message": message, "logger_name": "org.quartz.core.JobRunShell"}
    return json.dumps(record | {"thread_name": thread, "level": "ERROR", "stack_trace": trace}) + "\n"


def time_of(number: int) -> str:
    return (START + timedelta(milliseconds=50 * number)).isoformat(timespec="milliseconds")


def lines_of(frames: list[str], jar: str = "") -> str:
    return "".join(f"\tat {frame}{jar}\n" for frame in frames)


def frames_of(task: int) -> list[str]:
    """About forty frames, of which each fifth is the application's."""
    calls = [[f"com.example.shop.Step{step}.run(Step{step}.java:{task + 20})", *PROXY] for step in range(8)]
    return [*chain.from_iterable(calls), f"com.example.shop.Task{task}Job.executeInternal(Task{task}Job.java:31)"]


def failures(layout: Layout) -> Iterator[bytes]:
    """Jobs that fail with a cause. Each message has another order's number, so that no two records are alike."""
    chance = random.Random(7)
    stacks = [lines_of(frames_of(task) + WORKER, " ~[app.jar:1.0]") for task in range(TASKS)]
    cause = lines_of(PROXY, " ~[app.jar:1.0]") + "\t... 44 common frames omitted\n"
    for number in count():
        task = chance.randrange(TASKS)
        order = chance.randrange(10**9)
        trace = (
            f"java.lang.IllegalStateException: Order {order} cannot be billed\n{stacks[task]}"
            f"Caused by: java.lang.ArithmeticException: Rounding necessary for {order}\n{cause}"
        )
        message = f"Job DEFAULT.task-{task} threw an unhandled Exception: "
        yield layout(time_of(number), f"main_Worker-{number % 10}", message, trace).encode()


def misfires() -> Iterator[bytes]:
    chance = random.Random(8)
    for number in count():
        yield (
            f"{time_of(number)}Z  INFO 21325 --- [shop] [_MisfireHandler] o.s.s.quartz.LocalDataSourceJobStore     : "
            f"Handling {chance.randint(1, 20)} trigger(s) that missed their scheduled fire-time.\n"
        ).encode()


def write_dumps(folder: Path, dumps: int) -> None:
    """The sample's dump once a minute, with the threads of a web server that is busy."""
    chance = random.Random(9)
    _, heading, threads = (PROJECT / "samples/db-shop/app.threads.txt").read_text().split("\n", 2)
    folder.mkdir(exist_ok=True)
    for number in range(dumps):
        requests = "".join(
            f'"http-nio-8080-exec-{thread}" #{thread} daemon prio=5 cpu={number}.10ms tid=0x{thread:016x} runnable\n'
            f"   java.lang.Thread.State: RUNNABLE\n{lines_of(frames_of(chance.randrange(TASKS)))}\n"
            for thread in range(REQUEST_THREADS)
        )
        time = START + timedelta(minutes=number)
        (folder / f"threads-{number}.txt").write_text(f"{time}\n{heading}\n\n{requests}{threads}")


def main() -> None:
    megabytes = float(sys.argv[1]) if len(sys.argv) > 1 else 1000
    build()
    is_too_slow = False
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "app.log"
        for title, layout in ("text", as_text), ("JSON", as_json):
            logs.write(log, failures(layout), megabytes)
            runs, counting = in_turns([analyze(log), ["wc", "-l", log]], ROUNDS)
            is_too_slow |= runs.times(counting) > MAX_TIMES_WC
            print(f"Stack traces as {title}: {runs.seconds:.2f} s, {runs.times(counting):.1f} times wc -l", flush=True)
        logs.write(log, misfires(), megabytes)
        dumps = Path(folder) / "dumps"
        write_dumps(dumps, DUMPS)
        for title, path, files in ("Misfire lines", log, [log]), (f"{DUMPS:,} thread dumps", dumps, dumps.iterdir()):
            (runs,) = in_turns([analyze(path)], ROUNDS)
            rate = sum(file.stat().st_size for file in files) / 1e6 / runs.processor_seconds
            print(f"{title}: {runs.seconds:.2f} s, {rate:.0f} MB for each second of processor time", flush=True)
    raise SystemExit(is_too_slow)


if __name__ == "__main__":
    main()
