"""Source names."""

import re

from claimseal.records.memo import memoised

CLAIM_PREFIX = "claim:"

_URL = re.compile(
    r"""
    (?: (?:[a-z][a-z0-9+.-]*:)?// (?P<host>[^/?\#]*)  |  (?P<bare>[\w-]+(?:\.[\w-]+)+(?::\d+)?)(?=[/?\#]|\Z) )
    (?P<path>[^?\#]*) (?:\?(?P<query>[^\#]*))?
    """,
    re.VERBOSE | re.IGNORECASE,
)


@memoised
def normalise(source: str) -> str:
    """Drop what does not tell pages apart: scheme, `www.`, host case, fragment, trailing slash and `utm_` parameters.

    A source with no `//` and no dotted host, such as `crm:opp_118204`, is only trimmed.
    """
    source = source.strip()
    url = _URL.match(source)
    if url is None:
        return source
    page = (url["host"] or url["bare"] or "").lower().removeprefix("www.") + url["path"].rstrip("/")
    if url["query"]:
        kept = [pair for pair in url["query"].split("&") if pair and not pair.lower().startswith("utm_")]
        page += "?" + "&".join(kept) if kept else ""
    return page or source


def result_source(run_id: str, version: int) -> str:
    return f"result:{run_id}@{version}"
