import asyncio

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from claimseal import Client
from claimseal.langgraph import FleetState, fan_in, report
from examples.langgraph_fleet import ANALYST, BLOG, CRM, PAGE, POLICY, by_claimseal, by_reducers
from tests.sdk.fleet import flat


def winner(result):
    (answer,) = result["answers"]
    return answer.get("value")


def graph_of(replies, merge, **options):
    """Map-reduce over `Send`. `replies` holds the arguments of each branch's `report`."""
    graph = StateGraph(FleetState)
    graph.add_node("work", lambda reply: report(reply[0], reply[1], attempt=reply[2] if reply[2:] else 1))
    graph.add_node("merge", merge)
    graph.add_conditional_edges(START, lambda _: [Send("work", reply) for reply in replies])
    graph.add_edge("work", "merge")
    return graph.compile(**options)


def test_renaming_a_node_flips_the_reducers_winner_and_not_ours():
    fleets = [{name: [PAGE], "blog": [BLOG]} for name in ("archive", "wayback")]
    assert [by_reducers(fleet) for fleet in fleets] == [60_000, 45_000]
    assert [winner(by_claimseal(fleet)) for fleet in fleets] == [60_000, 60_000]


def test_resubmitted_branch_counts_once():
    once, twice = {"crm": [CRM], "web": [BLOG]}, {"crm": [CRM], "web": [BLOG, BLOG]}
    assert (by_reducers(once), by_reducers(twice)) == (55_000, 45_000)
    assert by_claimseal(once) == by_claimseal(twice)


def test_three_readers_of_one_blog_do_not_outvote_two_sources():
    fleet = {"r1": [BLOG], "r2": [BLOG], "r3": [BLOG], "crm": [CRM], "analyst": [ANALYST]}
    assert (by_reducers(fleet), winner(by_claimseal(fleet))) == (45_000, 55_000)


def test_retraction_in_a_checkpointed_thread_takes_the_answer_down():
    graph = graph_of([("archive", PAGE), ("crm", CRM)], fan_in(POLICY), checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    assert winner(graph.invoke({}, thread)["result"]) == 60_000
    assert winner(graph.invoke({"retracted": ["https://www.vantage.example/pricing"]}, thread)["result"]) == 55_000
    assert winner(graph.invoke({}, {"configurable": {"thread_id": "2"}})["result"]) == 60_000


def test_order_of_reports_changes_nothing_and_a_higher_attempt_replaces():
    replies = [("a", PAGE), ("a", CRM, 2), ("b", BLOG), ("b", ANALYST)]
    forward, backward = (graph_of(each, fan_in(POLICY)).invoke({})["result"] for each in (replies, replies[::-1]))
    assert forward == backward
    assert (winner(forward), forward["answers"][0]["support"]) == (55_000, 2)


def test_bad_or_absent_branch_costs_only_itself():
    replies = [("cut", '[{"value": 600'), ("typo", flat(as_of="March")), ("good", CRM)]
    state = asyncio.run(graph_of(replies, fan_in(POLICY, expected=["absent"])).ainvoke({}))
    assert (winner(state["result"]), state["result"]["complete"]) == (55_000, False)
    assert state["refused"].keys() == {"cut", "typo", "absent"}
    assert state["refused"]["typo"].startswith("claims[0].asOf")


@pytest.mark.kafka
def test_fan_in_through_kafka_gives_the_same_result_however_often_it_runs(served, name):
    replies = [(name, PAGE), ("crm", CRM), ("typo", flat(as_of="March"))]
    with Client(served.connection, policy=POLICY, timeout=120) as client:
        graph = graph_of(replies, fan_in(client=client))
        assert graph.invoke({}) == graph.invoke({}) == graph_of(replies, fan_in(POLICY)).invoke({})
