"""The write gate: an agent's writes to a live database are drafted, audited and only then committed."""
