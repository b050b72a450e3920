"""The result files of other tools."""
