"""Merge the contradicting findings of AI agents by written rules, with an audit trail."""
