"""Four ways in which LangGraph's own reducers get a fan-in wrong, and the same fleets through `fan_in`.

The workers are scripted, so it needs no broker and no API key: only the `langgraph` extra.
"""

import operator
from collections import Counter
from typing import Annotated, Any, TypedDict

from langgraph.graph import START, StateGraph

from claimseal.langgraph import FleetState, fan_in, report

POLICY = {"predicates": {"price": {"type": "number", "rules": ["stronger_evidence", "independent_support"]}}}

Claim = dict[str, Any]
Fleet = dict[str, list[Claim]]
"""By node, the claim that it hands in each time that it reports."""


def price(value: int, source: str, kind: str = "reported_speech") -> Claim:
    return {"subject": "vantage", "predicate": "price", "value": value, "evidence": {"source": source, "kind": kind}}


PAGE = price(60_000, "vantage.example/pricing", "primary_quote")
BLOG = price(45_000, "blog.example/vantage")
CRM = price(55_000, "crm:opportunity-118")
ANALYST = price(55_000, "analyst.example/note")


class Votes(TypedDict):
    votes: Annotated[list[int], operator.add]


def by_reducers(fleet: Fleet) -> int:
    """The usual fan-in: collect with `operator.add`, and take the commonest value."""
    graph = StateGraph(Votes)
    for node, claims in fleet.items():
        graph.add_node(node, lambda _, claims=claims: {"votes": [claim["value"] for claim in claims]})
        graph.add_edge(START, node)
    return Counter(graph.compile().invoke({"votes": []})["votes"]).most_common(1)[0][0]


def by_claimseal(fleet: Fleet, retracted: tuple[str, ...] = ()) -> dict[str, Any]:
    graph = StateGraph(FleetState)
    for node, claims in fleet.items():
        reports = [each for claim in claims for each in report(node, claim)["reports"]]
        graph.add_node(node, lambda _, reports=reports: {"reports": reports})
        graph.add_edge(START, node)
    graph.add_node("merge", fan_in(POLICY, expected=fleet))
    graph.add_edge(list(fleet), "merge")
    return graph.compile().invoke({"retracted": list(retracted)})["result"]


def compare(title: str, fleet: Fleet, retracted: tuple[str, ...] = ()) -> None:
    result = by_claimseal(fleet, retracted)
    (answer,) = result["answers"]
    merged = answer.get("value") or " or ".join(str(each["value"]) for each in answer["alternatives"])
    print(title)
    print(f"  reducers:  {by_reducers(fleet)}")
    print(f"  claimseal: {merged} ({answer['outcome']}), {result['resultDigest']}")


def main() -> None:
    compare("The vendor's page against a blog", {"archive": [PAGE], "blog": [BLOG]})
    compare("The same, with a node renamed", {"wayback": [PAGE], "blog": [BLOG]})
    compare("A branch submits twice", {"crm": [CRM], "web": [BLOG, BLOG]})
    readers = {f"reader_{number}": [BLOG] for number in (1, 2, 3)}
    compare("Three readers of one blog, and two independent sources", readers | {"crm": [CRM], "analyst": [ANALYST]})
    compare("The vendor's page is retracted", {"archive": [PAGE], "crm": [CRM]}, ("vantage.example/pricing",))


if __name__ == "__main__":
    main()
