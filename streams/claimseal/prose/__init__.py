"""The work that needs a model: screening narrative claims for conflicts, and writing the final answer.

Models stay outside the core. What a detector says enters a run as a journalled record, and what a writer says is
presentation only.
"""
