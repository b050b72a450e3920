"""A checkout in ThinkingBox's format, as a suite."""
