servers:
  desk:
    type: mcp-process
    command: ["{python}", "-m", "tiny_servers.desk"]
  pantry:
    type: mcp-process
    command: ["{python}", "-m", "tiny_servers.pantry"]
    env: {OPENS: nine}
