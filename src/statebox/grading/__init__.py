"""From a journal and a reply to a verdict."""
