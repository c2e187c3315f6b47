"""A policy's source patterns, in which `*` is the only wildcard."""

import fnmatch
import re
from collections.abc import Callable

from claimseal.lineage.sources import normalise


def matcher(pattern: str) -> Callable[[str], bool]:
    """A test of normalised sources. A `*` inside a host name stays inside it, so `*.gov/*` is not `spam.net/a.gov/`."""
    pattern = normalise(pattern)
    if "*" not in pattern:
        return lambda source: source == pattern
    host, slash, path = pattern.partition("/")
    if "." not in host or (not slash and host.endswith("*")):
        whole = _compile(pattern)
        return lambda source: bool(whole.match(source) or whole.match(source + "/"))
    hosts, paths = _compile(host.lower().removeprefix("www.")), _compile(path)

    def matches(source: str) -> bool:
        page, mark, query = source.partition("?")
        its_host, _, its_path = page.partition("/")
        return bool(hosts.match(its_host.lower()) and paths.match(its_path + mark + query))

    return matches


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(re.sub(r"[\[?]", r"[\g<0>]", pattern)))
