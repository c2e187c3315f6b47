"""Writes the rest of schemas/ from the record types. Run it with `make schemas`."""
