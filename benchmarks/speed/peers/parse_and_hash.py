"""The least that any audited merge must do, done the plain way: the digest of each line of a file."""

import hashlib
import json
import sys
from pathlib import Path

import rfc8785

with Path(sys.argv[1]).open("rb") as file:
    sys.stdout.writelines(hashlib.sha256(rfc8785.dumps(json.loads(line))).hexdigest() + "\n" for line in file)
