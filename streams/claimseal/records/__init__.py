"""Every record's type, and the one door through which bytes become records."""
