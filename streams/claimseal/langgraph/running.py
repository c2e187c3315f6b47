"""Which other nodes of a graph have yet to finish. LangGraph has no public way to ask, so this reads its internals."""

from collections.abc import Iterator
from typing import Any

from langgraph.config import get_config
from langgraph.pregel._write import ChannelWrite, ChannelWriteEntry


def other_running_nodes(*, leading_here: bool) -> list[str]:
    """Those in the same step as the caller, or deferred. Branches of unequal length reach a node once each.

    With `leading_here`, only those from which the graph's edges may lead to the caller.
    """
    try:
        config = get_config()
    except RuntimeError:  # called outside a graph
        return []
    caller, internals = config["metadata"]["langgraph_node"], config["configurable"]
    nodes = _triggered(internals["__pregel_read"].args[1]) - {caller}
    if nodes and leading_here:
        nodes &= _leading_to(caller, internals["__pregel_call"].keywords["schedule_task"].__self__.nodes)
    return sorted(nodes)


def _triggered(channels: dict[str, Any]) -> set[str]:
    triggers = {name: each.copy() for name, each in channels.items() if name.startswith(("branch:to:", "join:"))}
    for trigger in triggers.values():
        trigger.finish()  # a deferred node's trigger shows only after this
    nodes = {name.rpartition(":")[2] for name, trigger in triggers.items() if trigger.is_available()}
    if (sends := channels["__pregel_tasks"]).is_available():
        nodes |= {send.node for send in sends.get()}
    return nodes


def _leading_to(target: str, nodes: dict[str, Any]) -> set[str]:
    successors = {name: set(_successors(node, target)) for name, node in nodes.items()}
    found = {target}
    while more := {name for name in nodes.keys() - found if successors[name] & found}:
        found |= more
    return found


def _successors(node: Any, anywhere: str) -> Iterator[str]:
    """A conditional edge that does not list its ends may lead `anywhere`."""
    for writer in node.writers:
        channels = [each[0] for each in ChannelWrite.get_static_writes(writer) or ()]
        if isinstance(writer, ChannelWrite):
            channels += [each.channel for each in writer.writes if isinstance(each, ChannelWriteEntry)]
        elif not channels:
            yield anywhere
        yield from (channel.rpartition(":")[2] for channel in channels)
