"""Two walks over a directed graph. Neither recurses, since a chain of derivation may be thousands long."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

Graph = Mapping[str, Collection[str]]
"""Each node's parents. A node with none need not be a key."""


def descendants(graph: Graph, starts: Iterable[str]) -> set[str]:
    """The starts, and every node with a path to one."""
    children = defaultdict(list)
    for node, parents in graph.items():
        for parent in parents:
            children[parent].append(node)
    found = set(starts)
    queue = list(found)
    while queue:
        new = [child for child in children.get(queue.pop(), ()) if child not in found]
        found.update(new)
        queue += new
    return found


def components(graph: Graph) -> Iterator[set[str]]:
    """The strongly connected components, each after those that hold its parents (Tarjan's algorithm)."""
    low: dict[str, int] = {}
    done: set[str] = set()
    stack: list[str] = []
    for start in graph:
        path = [] if start in low else [_enter(start, graph, low, stack)]
        while path:
            node, index, parents = path[-1]
            for parent in parents:
                if parent not in low:
                    path.append(_enter(parent, graph, low, stack))
                    break
                if parent not in done:
                    low[node] = min(low[node], low[parent])
            else:
                path.pop()
                if low[node] == index:
                    component = set(stack[index:])
                    del stack[index:]
                    done |= component
                    yield component
                else:
                    low[path[-1][0]] = min(low[path[-1][0]], low[node])


def _enter(node: str, graph: Graph, low: dict[str, int], stack: list[str]) -> tuple[str, int, Iterator[str]]:
    low[node] = len(stack)
    stack.append(node)
    return node, low[node], iter(graph.get(node, ()))
