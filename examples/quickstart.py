"""Three workers disagree about a price, a rule settles it, and then the winning source is retracted.

It needs no broker and no API key. To run the same code on Kafka: python quickstart.py HOST:PORT
"""

import sys
import uuid
from datetime import date

from claimseal import CanonicalResult, Client, Evidence

POLICY = {"name": "quickstart", "predicates": {"price": {"type": "number", "rules": ["stronger_evidence"]}}}


def show(result: CanonicalResult) -> None:
    print(f"version {result.result_version}: {result.status}, {result.result_digest}")
    for answer in result.answers:
        print(f"  {answer.subject} {answer.predicate} = {answer.value} ({answer.outcome}, support {answer.support})")
        for loser in answer.rejected:
            print(f"    rejected {loser.claim}: {loser.reason}")


def main(kafka: str | None = None) -> None:
    # Kafka remembers runs and revocations, so each go there takes a name of its own.
    name = f"quickstart-{uuid.uuid4().hex[:8]}" if kafka else "quickstart"
    page = Evidence(f"archive.example/{name}/pricing", kind="primary_quote", span="Enterprise: $60,000 a year")

    with Client(kafka, policy=POLICY) as client:
        run = client.open_run(name, ["archive", "crm", "web"])
        with run.worker("archive") as worker:
            worker.claim("vantage", "price", "60,000", page, as_of=date(2025, 3, 1))
        with run.worker("crm") as worker:
            worker.claim("vantage", "price", 55_000, Evidence("crm:opportunity-118", kind="reported_speech"))
        with run.worker("web") as worker:
            worker.claim("Vantage", "price", 55_000, Evidence("forum.example/t/41", kind="reported_speech"))
        show(run.result())

        client.revoke(page.source, reason="the snapshot was misdated")
        show(run.result())


if __name__ == "__main__":
    main(*sys.argv[1:2])
