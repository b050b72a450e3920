"""What users write: worlds, tasks and tools."""
