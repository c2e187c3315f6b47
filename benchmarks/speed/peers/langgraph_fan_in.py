"""A LangGraph fan-in: five nodes each hand in an envelope's claims, a reducer counts votes, and a last node picks.

The graph is compiled once and has no checkpointer, which is its quickest form. Prints its CPU seconds and answers.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph

WORKERS = [f"worker-{number}" for number in range(5)]


def vote(votes, claims):
    for claim in claims:
        votes.setdefault((claim["subject"], claim["predicate"]), Counter())[claim["value"]] += 1
    return votes


class State(TypedDict):
    envelopes: list
    votes: Annotated[dict, vote]
    answers: dict


def worker(number):
    return lambda state: {"votes": state["envelopes"][number]["claims"]}


def decide(state):
    return {"answers": {question: votes.most_common(1)[0][0] for question, votes in state["votes"].items()}}


builder = StateGraph(State).add_node("decide", decide)
for number, name in enumerate(WORKERS):
    builder.add_node(name, worker(number)).add_edge(START, name)
graph = builder.add_edge(WORKERS, "decide").add_edge("decide", END).compile()

envelopes = list(map(json.loads, Path(sys.argv[1]).read_text().splitlines()))
runs = [{"envelopes": envelopes[at : at + len(WORKERS)]} for at in range(0, len(envelopes), len(WORKERS))]
graph.invoke(runs[0])
started = time.process_time()
answers = sum(len(graph.invoke(run)["answers"]) for run in runs)
print(json.dumps({"seconds": time.process_time() - started, "answers": answers}))
