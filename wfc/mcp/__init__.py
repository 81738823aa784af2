"""The MCP server of `wfc mcp`, which makes a chat client the parent of runs."""
