"""python -m tests.simulation: run many seeds, or replay one."""

import gc
import logging
import multiprocessing
import os
import time
import traceback
from collections import Counter

import click

from claimseal.cli.render.terminal import counted, printable
from tests.simulation.checker import TOPICS
from tests.simulation.simulate import FAULTS, simulate


@click.command()
@click.option("--seeds", default=10_000, help="How many seeds to run.")
@click.option("--first", default=0, help="The first of them.")
@click.option("--seed", type=int, help="Replay this one, and print its faults and its records.")
@click.option("--jobs", default=os.cpu_count(), help="Processes.")
def main(seeds, first, seed, jobs):
    """Simulate the pipeline under faults, and check the six guarantees."""
    if seed is not None:
        raise SystemExit(_replay(seed))
    started, seen, failed = time.monotonic(), Counter(), 0
    with multiprocessing.get_context("fork").Pool(jobs, gc.freeze) as pool:  # a spawned child cannot import this module
        for number, faults, counts in counted(pool.imap(_judge, range(first, first + seeds), 10), "seeds"):
            seen += counts
            failed += bool(faults)
            for fault in faults[:3]:
                click.echo(f"seed {number}: {fault}")
    for name, count in sorted(seen.items(), key=lambda pair: (pair[0] not in FAULTS, pair[0])):
        click.echo(f"{count:>10,}  {name}")
    click.echo(f"{seeds:,} seeds, {sum(seen[fault] for fault in FAULTS):,} faults, {time.monotonic() - started:.0f} s.")
    if failed:
        raise click.ClickException(f"{failed:,} seeds failed. Replay one with `make simulate SEED=N`.")
    click.echo("Every guarantee held.")


def _judge(seed):
    logging.disable(logging.WARNING)
    started = time.process_time()
    try:
        outcome = simulate(seed)
    except Exception:
        return seed, [traceback.format_exc()], Counter()
    totals = {"input records": len(outcome.history.inputs), "results": len(outcome.history.results)}
    totals["milliseconds of CPU"] = round((time.process_time() - started) * 1000)
    return seed, list(map(str, outcome.violations)), outcome.seen + Counter(totals)


def _replay(seed):
    outcome = simulate(seed, click.echo)
    for message in sorted((m for topic in TOPICS for m in outcome.history.topics[topic]), key=lambda m: m.time_ms):
        text = printable((message.value or b"").decode(errors="replace"))
        click.echo(f"{message.time_ms} {message.topic}[{message.partition}]@{message.offset} {text}")
    click.echo("\n".join(map(str, outcome.violations)) or "Every guarantee held.")
    return int(bool(outcome.violations))


if __name__ == "__main__":
    main()
