"""The loop that scores a reply against a rubric and rewrites it until it clears a floor."""
