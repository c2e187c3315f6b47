"""One module for each command, named after it, that defines `command`.

`claimseal --help` loads them all, so each imports what it needs inside its function.
"""
