"""Putting things on a port: where to listen, whom to let in, and tools as MCP endpoints."""
