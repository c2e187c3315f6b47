import contextlib
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2 as httpx
import psutil
import pytest

from claimseal import Client, merge
from claimseal.api import messages
from claimseal.inputs.key_files import create_signer
from claimseal.records.canonical import canonical
from claimseal.sdk.results import checked_result
from tests.api.conftest import serving
from tests.api.harness import Caller, Served, flat, token
from tests.builders import amended, control, envelope, opened, published, revocation
from tests.kafka.harness import eventually, fresh_store


def values(result):
    return [answer.get("value", answer["outcome"]) for answer in result["answers"]]


def statuses(receipts):
    return [receipt.get("reason", receipt["status"]) for receipt in receipts]


def test_records_give_the_librarys_result_and_a_resend_changes_nothing(on_each, name):
    records = [opened("a", "b", run=name), envelope("a", 1, run=name), envelope("b", 1, run=name)]
    assert statuses(on_each.call("/records", records)) == ["ACCEPTED"] * 3
    result = checked_result(canonical(on_each.of_run(name, "result", wait=60)))
    assert result.result_digest == merge(records).latest[name].result_digest
    assert statuses(on_each.call("/records", records)) == ["DUPLICATE"] * 3
    assert on_each.of_run(name, "result")["resultVersion"] == 1


def test_bad_record_is_named_and_costs_no_other(admin, name):
    records = [opened("a", run=name), envelope("a", run=name, claim={"asOf": "03/01/25"}), 7, envelope("b", run=name)]
    receipts = admin.call("/records", records)
    assert statuses(receipts) == ["ACCEPTED", "MALFORMED", "MALFORMED", "UNEXPECTED_PRODUCER"]
    assert receipts[1]["detail"].startswith("claims[0].asOf")


def test_tie_is_explained_approved_revoked_and_reinstated(on_each, name):
    assert values(on_each.merge(name, a=1, b=2)) == ["UNRESOLVED"]
    [explanation] = on_each.of_run(name, "explanations", predicate="price")
    assert [claim["evidence"][0]["span"] for claim in explanation["claims"]] == ["it is 1", "it is 2"]
    on_each.of_run(name, "approvals", {"claim": "b.1/c1", "resultVersion": 1})
    assert on_each.of_run(name, "result", wait=60)["answers"][0]["approvedBy"] == ["admin"]
    stale = on_each.of_run(name, "approvals", {"claim": "a.1/c1", "resultVersion": 1}, 409)
    assert "has been approved by admin" in stale["detail"]

    asked = {"source": f"{name}/b", "reason": "forged"}
    report = on_each.call("/revocations", asked)
    assert (report["withdrawn"], values(on_each.of_run(name, "result"))) == ([name], [1])
    [fact] = on_each.call("/facts", subject=name)["facts"]
    assert (fact["value"], fact["cause"]["actor"]) == (1, "admin")
    assert on_each.call("/revocations", asked)["revocationId"] == report["revocationId"]
    assert on_each.call("/reinstatements", {"revocationId": report["revocationId"], "reason": ""})["touchedRuns"] == 1
    assert values(on_each.of_run(name, "result", wait=60)) == ["UNRESOLVED"]


def test_a_quarantined_record_is_retried_by_its_id(admin, name):
    admin.merge(name, a=1)
    admin.call("/records", [envelope("late", run=name)])
    listed = admin.base_url.join("/api/quarantine")
    [refused] = eventually(lambda: admin.get(listed, params={"q": name}).json()["items"])
    assert "is not in the run" in admin.call("/retries", {"id": refused["id"]}, 409)["detail"]
    admin.call("/records", [amended(2, "late", run=name)])
    assert admin.call("/retries", {"id": refused["id"]})["status"] == "ACCEPTED"
    admin.call("/retries", {"id": "0:999999"}, 404)


def test_result_waits_and_is_never_one_that_an_amendment_has_overtaken(on_each, name):
    on_each.merge(name, a=1)
    on_each.call("/records", [amended(2, "a", "b", "c", "d", run=name)])
    on_each.of_run(name, "closings", {"producer": "c", "state": "FAILED"})
    assert on_each.of_run(name, "result", status=202, wait=0.01)["waitingFor"] == ["b", "d"]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(on_each.of_run, name, "result", wait=60)
        on_each.of_run(name, "claims", {"producer": "b", "claims": [flat(name, 1)]})
        on_each.of_run(name, "seal", {})
    missing = {each["node"]: each["state"] for each in waiting.result()["missingProducers"]}
    assert missing == {"c": "FAILED", "d": "TIMED_OUT"}


def test_event_stream_resumes_with_nothing_lost_or_repeated(on_each, name):
    def of_this_run(events):
        return sorted((kind, data.get("value") or values(data)[0]) for kind, _, data in events if name in str(data))

    def until_both(value):
        seen = []
        return lambda *event: (
            seen.append((event[0], "", event[1])) or {("fact", value), ("result", value)} <= {*of_this_run(seen)}
        )

    [(_, now, _)] = on_each.events(lambda *_: True, new=True)
    on_each.merge(name, a=1)
    first = on_each.events(until_both(1), after=now)
    on_each.merge(name + "-next", subject=name, a=2)
    second = on_each.events(until_both(2), headers={"last-event-id": first[-1][1]}, after=now)
    assert (of_this_run(first), of_this_run(second)) == ([("fact", 1), ("result", 1)], [("fact", 2), ("result", 2)])
    assert "not from this deployment" in on_each.call("/events", status=409, after="9" * 12 + now)["detail"]


def test_revocation_that_touches_nothing_says_so_and_names_what_was_meant(admin, name):
    source = f"{name}.example/story"
    admin.call("/runs", {"runId": name, "producers": ["a"]})
    admin.of_run(name, "claims", {"producer": "a", "claims": [flat(name, 1, source)]})
    report = admin.call("/revocations", {"source": source + "s", "reason": "a typo"})
    assert (report["touchedNothing"], source in report["nearMatches"]) == (True, True)


def test_facts_are_those_of_the_latest_run_and_come_in_pages(admin, name):
    admin.merge(f"{name}-monday", subject=name, a=1)
    admin.merge(f"{name}-tuesday", subject=name, a=2)
    admin.merge(f"{name}-other", a=3)
    first = admin.call("/facts", search=name, limit=1)
    second = admin.call("/facts", search=name, limit=1, after=first["next"])
    assert ([page["facts"][0]["value"] for page in (first, second)], "next" in second) == ([2, 3], False)
    assert [fact["value"] for fact in admin.call("/facts", search=name, history=True, limit=1)["facts"]] == [1, 2]
    assert admin.call("/facts", subject=name, at="2020-01-01") == {"facts": []}


@pytest.mark.parametrize("run", ["a/b/result", "ünï cödé?#%2F", "line\nbreak"])
def test_run_may_have_any_id(admin, run):
    assert admin.merge(run, subject="odd ids", a=1)["runId"] == run


def test_opening_makes_an_id_and_tells_of_a_run_that_has_published(admin, name):
    assert len({admin.call("/runs", {"producers": ["a"]})["runId"] for _ in range(2)}) == 2
    admin.merge(name, a=1)
    again = admin.call("/runs", {"runId": name, "producers": ["a"]})
    assert (again["alreadyPublished"], "has a result already" in again["warning"]) == (True, True)
    assert admin.of_run(name, "claims", {"producer": "a", "claims": [flat(name, 2)]}, 409)["receipt"]["reason"]
    assert admin.of_run(name + "-typo", "claims", {"producer": "a", "claims": []}, 202)["status"] == "PARKED"


@pytest.mark.parametrize(
    ("path", "body", "status", "detail"),
    [
        ("/runs", b'{"producer": ["a"]}', 422, 'producer: unknown name; did you mean "producers"'),
        ("/runs", b'{"producers": ["a", "a"]}', 422, "producers"),
        ("/runs", b"producers=a", 422, "not JSON"),
        ("/runs", b"\xff", 422, "not JSON"),
        ("/runs", b"[" * 10_000, 422, "not JSON"),
        ("/records", b"{}", 422, "a JSON list of records"),
        ("/records", b"[" * 100_000, 422, "a JSON list of records"),
        ("/records", b"[" + b"0," * messages.RECORDS_PER_REQUEST + b"0]", 422, "limit of 10,000 records"),
        ("/runs/r/claims", [flat("s", 1, as_of="03/01/25")], 422, "claims[0].asOf"),
        ("/runs/r/claims", [flat("s", 1), flat("s", 1, evidence=[{"sorce": "s"}])], 422, "claims[1].evidence[0].sorce"),
        ("/runs/r/claims", [flat("s", 10**30 + 1)], 422, "claims[0].value"),
        ("/runs/r/claims", [flat("s", "x" * 2**20)], 413, "TOO_LARGE"),
        ("/revocations", b'{"reason": "x"}', 422, "source: "),
        ("/revocations", b'{"reason": "x", "target": {"kind": "claim", "id": "a/c"}}', 422, "runId"),
        ("/reinstatements", b'{"revocationId": "none", "reason": ""}', 404, "revocationId"),
        ("/runs/none/approvals", b'{"claim": "a/c", "resultVersion": 1}', 404, "no run"),
        ("/runs/none/result", None, 404, "no run"),
        ("/runs/none/result?wait=61", None, 422, "wait: "),
        ("/runs/none/result?wait=nan", None, 422, "wait: "),
        ("/facts?subjct=a", None, 422, 'did you mean "subject"'),
        ("/facts?at=yesterday", None, 422, "at: "),
        ("/events?after=x", None, 422, "after: "),
    ],
    ids=lambda value: str(value)[:24],
)
def test_wrong_request_is_refused_with_its_field(admin, path, body, status, detail):
    body = json.dumps({"producer": "a", "claims": body}).encode() if isinstance(body, list) else body
    response = admin.request("POST" if body else "GET", path, content=body)
    assert (response.status_code, detail in response.json()["detail"]) == (status, True), response.text


def test_body_past_the_limit_is_refused_though_it_states_no_length(admin):
    chunks = (b" " * 2**20 for _ in range(messages.BODY_BYTES // 2**20 + 1))
    assert admin.post("/records", content=chunks).status_code == 413


def test_every_write_needs_a_token_and_a_read_on_loopback_does_not(on_store):
    with Caller(on_store.url) as anyone, Caller(on_store.url, token("nobody")) as stranger:
        for path, operations in anyone.call("/openapi.json")["paths"].items():
            for caller in (anyone, stranger) if "post" in operations else ():
                caller.call(path.removeprefix("/v1"), {}, 401)
        anyone.call("/facts")
        stranger.call("/facts", status=401)
        assert anyone.get("/facts", headers={"host": "elsewhere.example"}).status_code == 400
        assert anyone.post(on_store.url + "/mcp", json={}).status_code == 401
        assert "claimseal" in anyone.get(on_store.url + "/runs").raise_for_status().text


def test_token_is_confined_to_its_roles_its_producers_and_its_own_name(on_store, admin, name):
    def refusal(who, path, body):
        with Caller(on_store.url, token(who)) as caller:
            return caller.call(path, body, 403)["detail"]

    opening, claims = {"runId": name, "producers": ["scout-1", "crm"]}, f"/runs/{name}/claims"
    assert "needs the role orchestrator" in refusal("scouts", "/runs", opening)
    with Caller(on_store.url, token("planner")) as planner:
        planner.call("/runs", opening)
    assert "needs the role producer" in refusal("viewer", claims, {"producer": "scout-1", "claims": []})
    assert 'producer: "crm" is not among' in refusal("scouts", claims, {"producer": "crm", "claims": []})
    both = [envelope("scout-1", run=name), envelope("crm", run=name)]
    assert refusal("scouts", "/records", both).startswith("records[1]: producer")
    assert "role operator" in refusal("judge", "/revocations", {"source": "s", "reason": ""})
    assert "role operator" in refusal("scouts", "/records", [control("freeze", freezeId="f", actor="scouts")])
    assert 'write "admin"' in refusal("admin", "/records", [revocation(name)])
    assert admin.of_run(name, "result", status=202)["waitingFor"] == ["scout-1", "crm"]
    with Caller(on_store.url, token("scouts")) as scouts:
        assert statuses(scouts.call("/records", both[:1])) == ["ACCEPTED"]


def test_receipt_and_token_survive_a_kill_and_reads_behind_a_url_need_the_token(tmp_path):
    with Served(tmp_path, "--store", "data") as server:
        file = tmp_path / "data/token"
        secret = file.read_text().strip()
        with Caller(server.url, secret) as caller:
            assert statuses(caller.call("/records", [opened("a"), envelope("a", 7)])) == ["ACCEPTED"] * 2
        server.process.kill()
        server.process.wait()
    assert (file.stat().st_mode & 0o777, secret in server.log) == (0o600, False)

    signer = create_signer(tmp_path / "key", "server")
    port = httpx.URL(server.url).port
    flags = ["--port", port, "--url", f"http://localhost:{port}", "--signing-key", "key", "--actor", "me"]
    with Served(tmp_path, "--store", "data", *flags) as server, Caller(f"http://127.0.0.1:{port}") as caller:
        for path in ("/runs/r/result", "/runs/r/explanations", "/facts", "/events"):
            caller.call(path, status=401)
        caller.headers["authorization"] = f"Bearer {secret}"
        assert values(caller.of_run("r", "result", wait=60)) == [7]

        roles = ["operator", "orchestrator", "producer", "worker"]
        keys = {"server": {"public_key": signer.public_key, "roles": roles, "nodes": ["*"], "actors": ["*"]}}
        assert statuses(caller.call("/records", [published({"keys": keys}, actor="me")])) == ["ACCEPTED"]
        caller.merge("signed", a=1)
        caller.call("/records", [opened(run=f"later-{number}") for number in range(600)])
        for run in ("signed", "later-300", "later-599"):
            assert caller.of_run(run, "result", wait=60)["signature"]["keyId"] == "server"
        with Client(store=Path(tmp_path / "data")) as unsigned:
            assert unsigned.send(opened("a", run="unsigned")).reason == "BAD_SIGNATURE"


def test_index_process_is_reported_and_restarted_if_it_dies_and_ends_with_a_killed_server(tmp_path):
    def is_ready():
        return httpx.get(server.url + "/readyz", trust_env=False).status_code == 200

    def published():
        return [json.loads(each.value)["value"] for each in store.messages("facts")]

    store = fresh_store(tmp_path / "data")
    with serving(tmp_path, "--store", "data") as server, Caller(server.url, token("admin")) as caller:
        eventually(is_ready)
        [first] = psutil.Process(server.process.pid).children()
        first.kill()
        eventually(lambda: "keeps the index current ended with status -9" in server.log)
        assert not is_ready()
        caller.merge("r", scout=7)
        eventually(lambda: is_ready() and published() == [7])
        [second] = psutil.Process(server.process.pid).children()
        server.process.kill()
        server.process.wait()
        eventually(lambda: has_ended(second))


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True
