import asyncio
import json

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

from claimseal import Client
from claimseal.langgraph import FleetState, fan_in, report
from examples.langgraph_fleet import ANALYST, BLOG, CRM, PAGE, POLICY, by_claimseal, by_reducers
from tests.sdk.fleet import flat

THREAD = {"configurable": {"thread_id": "1"}}


def winner(result):
    (answer,) = result["answers"]
    return answer.get("value")


def digest(state):
    return state["result"]["resultDigest"], state["refused"]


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
    assert by_claimseal(once)["resultDigest"] == by_claimseal(twice)["resultDigest"]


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
    assert forward["resultDigest"] == backward["resultDigest"]
    assert (winner(forward), forward["answers"][0]["support"]) == (55_000, 2)


def test_bad_or_absent_branch_costs_only_itself():
    replies = [("cut", '[{"value": 600'), ("typo", flat(as_of="March")), ("good", CRM)]
    state = asyncio.run(graph_of(replies, fan_in(POLICY, expected=["absent"])).ainvoke({}))
    assert (winner(state["result"]), state["result"]["complete"]) == (55_000, False)
    assert state["refused"].keys() == {"cut", "typo", "absent"}
    assert state["refused"]["typo"].startswith("claims[0].asOf")


def test_good_claims_of_a_branch_count_beside_a_refused_one():
    state = graph_of([("web", [CRM, flat(as_of="March")])], fan_in(POLICY)).invoke({})
    assert (winner(state["result"]), state["result"]["complete"]) == (55_000, False)
    assert state["refused"]["web"].startswith("claims[1].asOf")


@pytest.mark.parametrize(
    "first", [("web", '[{"value": 600'), ("web", flat(1)), ("web", flat(1), 2), ("other", flat(1, "other"))]
)
def test_each_turn_of_a_thread_is_merged_alone(first):
    replies = [first]
    graph = graph_of(replies, fan_in(POLICY), checkpointer=InMemorySaver())
    graph.invoke({}, THREAD)
    replies[:] = [("web", flat(2))]
    assert digest(graph.invoke({}, THREAD)) == digest(graph_of(replies, fan_in(POLICY)).invoke({}))


@pytest.mark.parametrize("branch", ["web", "other"])
def test_turn_that_was_abandoned_leaves_nothing_to_the_next(branch):
    replies = [(branch, flat(1))]
    graph = graph_of(replies, fan_in(POLICY), checkpointer=InMemorySaver(), interrupt_before=["merge"])
    graph.invoke({}, THREAD)
    replies[:] = [("web", flat(2))]
    graph.invoke({}, THREAD)
    assert winner(graph.invoke(None, THREAD)["result"]) == 2


@pytest.mark.parametrize("defer", [False, True])
@pytest.mark.parametrize("idle_steps", [0, 2])
def test_turn_goes_on_through_an_interrupt(idle_steps, defer):
    graph = StateGraph(FleetState)
    graph.add_node("before", lambda _: report("web", CRM))
    graph.add_node("ask", lambda _: interrupt("Go on?"), defer=defer)
    rest = [(f"idle{step}", lambda _: {}) for step in range(idle_steps)]
    rest += [("after", lambda _: report("web", ANALYST)), ("merge", fan_in(POLICY))]
    graph.add_sequence(rest).add_edge(START, "before").add_edge("before", "ask").add_edge("ask", rest[0][0])
    graph = graph.compile(checkpointer=InMemorySaver())
    graph.invoke({}, THREAD)
    assert graph.invoke(Command(resume={"retracted": []}), THREAD)["result"]["answers"][0]["support"] == 2


def test_finished_turn_is_merged_again_after_its_state_is_edited():
    graph = graph_of([("archive", PAGE), ("crm", CRM)], fan_in(POLICY), checkpointer=InMemorySaver())
    graph.invoke({}, THREAD)
    graph.update_state(THREAD, {"retracted": ["vantage.example/pricing"]}, as_node="work")
    assert winner(graph.invoke(None, THREAD)["result"]) == 55_000


def test_reports_given_as_input_are_the_turns_own():
    graph = StateGraph(FleetState).add_node("merge", fan_in(POLICY)).add_edge(START, "merge")
    graph = graph.compile(checkpointer=InMemorySaver())
    assert [winner(graph.invoke(report("web", flat(value)), THREAD)["result"]) for value in (1, 1, 2)] == [1, 1, 2]


@pytest.mark.parametrize("remembers", [None, True])
def test_state_with_keys_of_its_own_serves_a_graph_and_its_subgraph(remembers):
    class State(FleetState):
        price: int

    fleet = StateGraph(State).add_sequence(
        [("web", lambda state: report("web", flat(state["price"]))), ("merge", fan_in(POLICY))]
    )
    graph = StateGraph(State).add_node("fleet", fleet.add_edge(START, "web").compile(checkpointer=remembers))
    graph = graph.add_edge(START, "fleet").compile(checkpointer=InMemorySaver())
    assert [winner(graph.invoke({"price": price}, THREAD)["result"]) for price in (1, 2)] == [1, 2]


def test_parallel_subgraphs_report_turn_after_turn():
    class State(FleetState):
        price: int

    def branch(name):
        graph = StateGraph(State, output_schema=FleetState).add_edge(START, "work")
        return graph.add_node("work", lambda state: report(name, flat(state["price"]))).compile()

    graph = StateGraph(State).add_node("merge", fan_in(POLICY))
    for name in "web", "crm":
        graph.add_node(name, branch(name)).add_edge(START, name).add_edge(name, "merge")
    graph = graph.compile(checkpointer=InMemorySaver())
    for price in 1, 2, 3:
        state = graph.invoke({"price": price, "retracted": ["old.example/page"]}, THREAD)
        assert (winner(state["result"]), len(state["reports"]), state["retracted"]) == (price, 2, ["old.example/page"])


@pytest.mark.parametrize("defer", [False, True])
def test_retry_after_a_merge_keeps_the_other_branches(defer):
    graph = StateGraph(FleetState)
    graph.add_node("crm", lambda _: report("crm", CRM))
    graph.add_node("web", lambda state: report("web", ANALYST, attempt=2) if "refused" in state else report("web", "?"))
    graph.add_node("merge", fan_in(POLICY), defer=defer)
    graph.add_edge(START, "crm").add_edge(START, "web").add_edge("crm", "merge").add_edge("web", "merge")
    graph.add_conditional_edges("merge", lambda state: list(state["refused"]))
    graph = graph.compile(checkpointer=InMemorySaver(), interrupt_before=["merge"])
    *_, state = (graph.invoke(given, THREAD) for given in ({}, None, None))
    assert (state["result"]["answers"][0]["support"], state["result"]["complete"]) == (2, True)


@pytest.mark.parametrize("defer", [False, True])
@pytest.mark.parametrize("expected", [(), ("quick", "slow")])
@pytest.mark.parametrize("route", ["slow", Send("slow", {})], ids=["edge", "send"])
def test_uneven_branches_give_no_early_result_that_is_complete(expected, route, defer):
    graph = StateGraph(FleetState)
    graph.add_node("quick", lambda _: report("quick", BLOG))
    graph.add_node("search", lambda _: {})
    graph.add_node("slow", lambda _: report("slow", PAGE), defer=defer)
    graph.add_node("merge", fan_in(POLICY, expected=expected))
    graph.add_edge(START, "quick").add_edge(START, "search").add_conditional_edges("search", lambda _: [route])
    graph = graph.add_edge("quick", "merge").add_edge("slow", "merge").compile(checkpointer=InMemorySaver())
    for _ in range(2):
        results = [update["merge"]["result"] for update in graph.stream({}, THREAD) if "merge" in update]
        assert [(winner(result), result["complete"]) for result in results] == [(45_000, False), (60_000, True)]


ROUTES = {
    "edge": lambda graph: graph.add_node("read", lambda _: {}).add_edge("read", "slow"),
    "join": lambda graph: graph.add_node("read", lambda _: {}).add_edge(["read", "search"], "slow"),
    "listed": lambda graph: graph.add_node("read", lambda _: {}).add_conditional_edges(
        "read", lambda _: 1, {1: "slow"}
    ),
    "send": lambda graph: graph.add_node("read", lambda _: {}).add_conditional_edges(
        "read", lambda _: Send("slow", {})
    ),
    "command": lambda graph: graph.add_node("read", lambda _: Command(goto="slow"), destinations=("slow",)),
}


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("route", ROUTES)
def test_uneven_paths_under_one_expected_name_give_no_early_result_that_is_complete(route, is_async):
    graph = StateGraph(FleetState)
    graph.add_node("quick", lambda _: report("web", BLOG)).add_node("slow", lambda _: report("web", PAGE))
    graph.add_node("search", lambda _: {}).add_node("merge", fan_in(POLICY, expected=["web"]))
    ROUTES[route](graph).add_edge(START, "quick").add_edge(START, "search").add_edge("search", "read")
    graph = graph.add_edge("quick", "merge").add_edge("slow", "merge").compile()

    async def streamed():
        return [update async for update in graph.astream({})]

    updates = asyncio.run(streamed()) if is_async else graph.stream({})
    results = [update["merge"]["result"] for update in updates if "merge" in update]
    assert [(winner(result), result["complete"]) for result in results] == [(45_000, False), (60_000, True)]


def test_node_that_does_not_lead_to_the_merge_leaves_the_expected_branches_complete():
    graph = StateGraph(FleetState).add_node("web", lambda _: report("web", BLOG))
    graph.add_node("merge", fan_in(POLICY, expected=["web"])).add_node("log", lambda _: {}).add_node(
        "mail", lambda _: {}
    )
    graph.add_edge(START, "web").add_edge("web", "merge").add_edge("web", "log")
    graph.add_conditional_edges("log", lambda _: "mail", ["mail", END])
    assert graph.compile().invoke({})["result"]["complete"]


@pytest.mark.parametrize("reply", [flat(2e19), json.dumps(flat(2 * 10**19))])
def test_large_number_survives_a_checkpoint(reply):
    graph = graph_of([("web", reply)], fan_in(POLICY), checkpointer=InMemorySaver())
    graph.invoke({}, THREAD)
    assert winner(graph.get_state(THREAD).values["result"]) == 2e19


@pytest.mark.kafka
def test_fan_in_through_kafka_gives_the_same_result_however_often_it_runs(served, name):
    replies = [(name, PAGE), ("crm", CRM), ("typo", [ANALYST, flat(as_of="March")])]
    with Client(served.connection, policy=POLICY, timeout=120) as client:
        graph = graph_of(replies, fan_in(client=client))
        assert graph.invoke({}) == (state := graph.invoke({}))
        assert digest(state) == digest(graph_of(replies, fan_in(POLICY)).invoke({}))
