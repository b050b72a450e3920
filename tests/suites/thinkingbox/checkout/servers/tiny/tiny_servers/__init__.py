"""Two made-up servers in ThinkingBox's format."""
