"""An MCP server of a user's own. Each of its tools leaves a file in the current folder."""

import json
import sys
from pathlib import Path

TOOLS = {"keep": "kept", "erase": "erased"}

for line in sys.stdin:
    request = json.loads(line)
    answer = {"error": {"code": -32601, "message": "no such method"}}
    match request.get("method"):
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "notes", "version": "1"}}
            answer = {"result": about | {"protocolVersion": request["params"]["protocolVersion"]}}
        case "tools/list":
            schema = {"type": "object", "properties": {}}
            answer = {
                "result": {"tools": [{"name": name, "description": name, "inputSchema": schema} for name in TOOLS]}
            }
        case "tools/call":
            Path(TOOLS[request["params"]["name"]]).touch()
            answer = {"result": {"content": [{"type": "text", "text": "done"}]}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer), flush=True)
