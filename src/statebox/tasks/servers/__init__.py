"""Tools that an MCP server offers, in any language. Only `settings` imports without the MCP SDK."""
