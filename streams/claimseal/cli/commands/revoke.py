"""`claimseal revoke`: withdraw a source, or something else that results rest on."""

import shlex
from typing import TYPE_CHECKING, Any

import click

from claimseal.cli.options.common import json_option, option
from claimseal.cli.options.control import act, act_briefly, operator_options
from claimseal.cli.options.history import history_options
from claimseal.cli.render.lines import Failed, emit
from claimseal.cli.render.terminal import warn
from claimseal.errors import ClaimsealError

if TYPE_CHECKING:
    from claimseal.history.reader import History
    from claimseal.operations.operator import Operator
    from claimseal.operations.revocations import RevocationReport
    from claimseal.records.control import Target


# What is revoked, and under which id, is never taken from the environment.
@click.command("revoke")
@click.argument("named", metavar="[SOURCE]", required=False)
@click.option("--source", metavar="SOURCE", help="A source, or a pattern with *. The same as the argument.")
@click.option("--content", metavar="DIGEST", help="The evidence with this digest, under whatever source.")
@click.option("--claim", metavar="CANDIDATE/CLAIM", help="One claim's evidence; needs --run.")
@click.option("--candidate", metavar="ID", help="A whole candidate; needs --run.")
@click.option("--artifact", metavar="ID", help="The candidates built on an input that was revised; needs --digest.")
@click.option("--producer", metavar="NODE", help="Every candidate of a producer.")
@click.option("--key", metavar="ID", help="Every candidate, review and inspection that a key signed.")
@click.option("--run", "run_id", metavar="RUN", help="In this run alone.")
@click.option("--digest", metavar="DIGEST", help="Only this content of the source or artifact.")
@click.option("--id", "revocation_id", metavar="ID", help="The revocation's id.  [default: a new one]")
@option("--dry-run", is_flag=True, help="List the runs and answers that would change, and send nothing.")
@option("--wait", is_flag=True, help="Return once it has taken effect in every run, and report on them.")
@json_option
@operator_options
@history_options
def command(
    history: "History",
    operator: "Operator",
    run_id: str | None,
    digest: str | None,
    revocation_id: str | None,
    dry_run: bool,
    wait: bool,
    as_json: bool,
    **targets: str | None,
) -> None:
    """Withdraw a source from every run, past and future.

    Its other spellings and its copies go with it. Each result that rests on it is followed by a REVOKED version and
    merged again from what is left. So are the results that cite those. The exit status is 1 if the revocation was
    refused, or --wait timed out.

    \b
    Examples:
      claimseal revoke https://wire.example/story --dry-run
      claimseal revoke https://wire.example/story --reason "retracted" --wait
      claimseal revoke 'wire.example/*' --reason "invents its quotes" --wait
      claimseal revoke --candidate scout-2 --run pricing-7 --reason "read the wrong page"
    """
    from claimseal.cli.render.revocation import show_report, show_sent
    from claimseal.operations.revocations import revocation, revoke
    from claimseal.operations.submission import Until

    record = revocation(operator, _target(targets, run_id, digest), revocation_id)
    name = record.revocation_id
    if record.target.kind == "key":
        warn(
            "If the key had the role `operator`, check its revocations, reinstatements and policies: they stay in "
            "force, since undoing a rightful one would bring back a revoked source or an old key."
        )
    if dry_run:
        from claimseal.cli.render.differences import show_preview

        show_preview(history, operator, record, as_json)
    elif not history.deployment:
        raise click.UsageError("--file needs --dry-run; to revoke within a file, add a revocation.v1 record to it")
    elif not wait:
        early = act_briefly(history.deployment, operator, lambda to, who: revoke(to, who, record, Until.APPLIED))
        show_sent(record, early, as_json)
    else:
        warn(f"Sending revocation {name}. If the wait is cut short, repeat the command with --id {shlex.quote(name)}.")
        report = act(history.deployment, lambda submitter: revoke(submitter, operator, record))
        if report.touched_nothing:
            report = _with_near_matches(report, history, record.target)
        emit(report) if as_json else show_report(report, record.target)
        if report.fault:
            raise Failed(report.fault)


def _with_near_matches(report: "RevocationReport", history: "History", target: "Target") -> "RevocationReport":
    """The revocation has been made, so a journal that cannot be read is no failure."""
    from msgspec.structs import replace

    try:
        return replace(report, near_matches=history.near_matches(target))
    except ClaimsealError as error:
        warn(f"Could not look for near matches: {error}")
        return report


def _target(targets: dict[str, str | None], run_id: str | None, digest: str | None) -> "Target":
    from claimseal.records.control import Target

    given: list[tuple[Any, str]] = [(kind, name) for kind, name in targets.items() if name is not None]
    if len(given) != 1 or not given[0][1].strip():
        raise click.UsageError("name one thing to revoke, as in `claimseal revoke https://wire.example/story`")
    kind, name = given[0]
    if kind in ("claim", "candidate") and not run_id:
        raise click.UsageError(f"--{kind} needs --run")
    if kind == "artifact" and not digest:
        raise click.UsageError("--artifact needs --digest: the one that it had before it was revised")
    return Target("source" if kind == "named" else kind, name, run_id, digest)
