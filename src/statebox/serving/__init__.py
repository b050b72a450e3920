"""Episodes for trainers and harnesses in other processes: OpenEnv, plain HTTP and MCP."""
