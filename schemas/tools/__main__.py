"""Check today's types against every released schema, then write the files and add the new shapes to the baseline."""

import sys
from pathlib import Path

import msgspec

from claimseal.wire.catalog import RELEASED, released
from schemas.tools.compatibility import breaks
from schemas.tools.generate import generated, on_disk, shapes


def main() -> None:
    today = shapes()
    if problems := breaks(released(), today):
        advice = "Make the change optional, or give the record a new schemaVersion."
        sys.exit("\n".join(["These changes break a released schema:", *(f"  {line}" for line in problems), advice]))
    files = generated()
    for path in on_disk().keys() - files.keys():
        path.unlink()
    for path, text in files.items():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
    with Path(str(RELEASED)).open("ab") as baseline:
        baseline.write(msgspec.json.Encoder().encode_lines([shape for shape in today if shape not in released()]))


main()
