"""Guarantee 5: ties stay ties. Values are compared as JSON, so a workload must spell equal values alike."""

import json
from collections import defaultdict
from datetime import datetime

from tests.simulation.checker.reference import Liveness, claims_taking_part
from tests.simulation.checker.reviews import BOUND, approvers, is_rejected, people_behind

_RANKS = ("primary_quote", "reported_speech", "inference")
_RULES = {
    "WEAKER_EVIDENCE": "stronger_evidence",
    "SUPERSEDED": "recency",
    "NOT_PRIMARY": "primary_source",
    "LESS_SUPPORT": "independent_support",
    "RECHECKED": "recheck",
}


def only_written_rules_settle(history):
    for result, seal, envelopes in history.merged:
        merge = _Merge(history, result, seal, envelopes)
        faults = list(merge.claims_left_out())
        if any(approval[name] != result[name] for approval in seal.get("approvals", ()) for name in BOUND):
            faults.append("it was merged with an approval for another set or epoch")
        for answer in result["answers"]:
            if set(claims_taking_part(answer)) <= merge.claims.keys():
                reviews = [each for each in seal.get("approvals", ()) if each["answerId"] == answer["answerId"]]
                faults += merge.judge(answer, reviews)
        yield from (f"{result['runId']}@{result['resultVersion']}: {fault}" for fault in faults)


def approvals_do_not_outlast_their_expiry(history):
    """Judged at the last moment that the run's partition wrote in its journal.

    Reviews that conflict give no value, so under a freeze their answer may stay unresolved after they have expired.
    """
    for entries in history.journal:
        for run in {entry["runId"] for entry in entries if entry.get("published")} & history.versions.keys():
            latest = history.versions[run][-1]
            decision = history.decisions.get(latest.get("decisionDigest"), {})
            undecided = {each["answerId"] for each in latest["answers"] if each.get("reason") == "APPROVALS_CONFLICT"}
            reviews = (*decision.get("approvals", ()), *decision.get("reviews", ()))
            for expiry in (each["expiresAt"] for each in reviews if each["answerId"] not in undecided):
                if datetime.fromisoformat(expiry).timestamp() * 1000 < entries[-1]["timeMs"]:
                    yield f"{run}: the latest result rests on an approval that expired at {expiry}"


class _Merge:
    def __init__(self, history, result, seal, envelopes):
        self._result, self._seal = result, seal
        self._policy = history.policies[seal["policyDigest"]]
        self._origins = history.decisions.get(result["decisionDigest"], {}).get("origins", {})
        self._liveness = Liveness(envelopes, seal.get("revoked", []))
        self.claims = self._liveness.claims

    def claims_left_out(self):
        """Dropping a rival would settle a tie as surely as a rule does."""
        answers = self._result["answers"]
        taking_part = {claim for answer in answers for claim in claims_taking_part(answer)}
        rejected = {loser["claim"]: loser["reason"] for answer in answers for loser in answer["rejected"]}
        for claim in self.claims.keys() ^ (taking_part | rejected.keys()):
            yield f"{claim} is in the set or in the answers, but not in both"
        for claim in self.claims.keys() if "evidenceCheck" not in self._seal else ():
            if rejected.get(claim) == "EVIDENCE_REVOKED" and self._liveness.surely_live(claim):
                yield f"{claim} is rejected as revoked, and has live evidence"

    def judge(self, answer, reviews):
        if "value" not in answer:
            return
        terms = self._policy.get("predicates", {}).get(answer["predicate"], self._policy.get("default", {}))
        kind, winners = terms.get("kind", "fact"), answer["accepted"]
        needed, taking_part = approvers(self._policy, answer), claims_taking_part(answer)
        rejected = {claim for claim in taking_part if is_rejected(reviews, claim, needed)}
        same = [claim for claim in taking_part if self._value(claim) in map(self._value, winners)]
        approved = people_behind(reviews, ["approve_value", "approve_claim"], same) >= needed
        for claim in rejected.intersection(winners):
            yield f"{claim} is accepted, though enough people rejected it"
        if not winners or not answer["support"]:
            yield f"{answer['predicate']} has a value that nothing supports"
        if kind != "measurement" and {self._value(claim) for claim in winners} != {json.dumps(answer["value"])}:
            yield f"{answer['predicate']} accepts claims of another value than {answer['value']}"
        if kind in ("security", "compliance") and not (self._result["complete"] or approved):
            yield f"{answer['predicate']} is high risk, and has a value while the run is incomplete"
        rules = terms.get("rules", ["primary_source"] * (kind == "normative")) if kind in ("fact", "normative") else ()
        positions = defaultdict(list)
        for claim in taking_part:
            positions[self._value(claim)] += [claim] * (claim not in rejected)
        for loser in answer["rejected"]:
            claim, reason = loser["claim"], loser["reason"]
            won, lost = positions[json.dumps(answer["value"])], positions[self._value(claim)]
            if reason == "NOT_APPROVED" and not (approved or claim in rejected):
                yield f"{claim} lost to a review that too few people gave for this set and these epochs"
            elif reason in _RULES and _RULES[reason] not in rules:
                yield f"{claim} lost to {_RULES[reason]}, which is not a rule of {answer['predicate']}"
            elif reason in _RULES and lost is not won and not self._could_beat(reason, terms, won, lost):
                yield f"{claim} lost as {reason} to a position that is no better"

    def _could_beat(self, reason, terms, winners, losers):
        if reason == "WEAKER_EVIDENCE":
            ranks = terms.get("evidence_rank", self._policy.get("evidence_rank", _RANKS))
            surely = self._surely_ranked if "evidenceCheck" not in self._seal else lambda claim: ()
            return _strength(winners, self._liveness.maybe_live, ranks) > _strength(losers, surely, ranks)
        if reason == "LESS_SUPPORT":
            (pages, sites), (their_pages, their_sites) = self._score(reason, winners), self._score(reason, losers)
            return pages >= their_pages and sites >= their_sites and pages + sites > their_pages + their_sites
        return reason == "NOT_PRIMARY" or self._score(reason, winners) > self._score(reason, losers)

    def _surely_ranked(self, claim):
        """An item that cites a claim may rank lower than its kind says."""
        return [item for item in self._liveness.surely_live(claim) if not item["source"].startswith("claim:")]

    def _score(self, reason, position):
        if reason == "SUPERSEDED":
            return max(self.claims[claim][1].get("asOf", "") for claim in position)
        if reason == "LESS_SUPPORT":
            origins = {origin for claim in position for origin in self._origins.get(claim, ())}
            origins = origins - {"result:*"} or origins
            return len(origins), len({each.partition("/")[0] if "." in each else each for each in origins})
        recheckers = {member["node"] for member in self._seal["members"] if member["role"] == "recheck"}
        return any(self.claims[claim][0]["producer"]["node"] in recheckers for claim in position)

    def _value(self, claim):
        return json.dumps(self.claims[claim][1]["value"])


def _strength(position, live_items, ranks):
    kinds = {item["kind"] for claim in position for item in live_items(claim)}
    return max((len(ranks) - rank for rank, kind in enumerate(ranks) if kind in kinds), default=0)
