"""An ACP agent that misbehaves to order, in ways that the real ones cannot be made to.

It plays the turns in the JSON file named by its first argument, and writes every message that it gets beside that file.
"""

import atexit
import json
import os
import subprocess
import sys
import time
from pathlib import Path

script_path = Path(sys.argv[1])
script = json.loads(script_path.read_text())
servers = []


def send(**message):
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def receive():
    line = sys.stdin.readline() or sys.exit()
    with script_path.with_suffix(".log").open("a") as log:
        log.write(line)
    return json.loads(line)


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind} | fields})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def call_tool(name, arguments):
    server = servers[0]
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "fake", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": name, "arguments": arguments}},
    ]
    done = subprocess.run(
        [server["command"], *server["args"]],
        env={pair["name"]: pair["value"] for pair in server["env"]},
        input="".join(json.dumps({"jsonrpc": "2.0"} | message) + "\n" for message in messages),
        capture_output=True,
        text=True,
    )
    print(done.stdout.splitlines()[-1], file=sys.stderr, flush=True)


def run_line(line, variable):
    """Ask, and then run the line with the shell that the variable names."""
    call = {"toolCallId": line, "kind": "execute", "rawInput": {"command": line}}
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
    update("tool_call", title=line, **call)
    send(id="q", method="session/request_permission", params={"sessionId": "s", "toolCall": call, "options": options})
    while "method" in (answer := receive()):
        pass
    if answer["result"]["outcome"].get("optionId") == "allow_once":
        subprocess.run([os.environ[variable], "-c", line], stdin=subprocess.DEVNULL, stdout=sys.stderr)
        update("tool_call_update", toolCallId=line, status="completed")


def play(request):
    actions = script["turns"].pop(0)
    script_path.write_text(json.dumps(script))
    ending = {"result": {"stopReason": "end_turn"}}
    for name, value in actions:
        match name:
            case "say":
                say(value)
            case "flood":
                for _ in range(value[1]):
                    say("x" * value[0])
            case "update":
                update(value.pop("sessionUpdate"), **value)
            case "tool":
                call_tool(*value)
            case "request":
                send(id="q", **value)
                while "method" in receive():
                    pass
            case "shell":
                run_line(*value)
            case "print":
                print(value, flush=True)
            case "write":
                print(value, end="", flush=True)
            case "file":
                Path(value[0]).write_text(value[1])
            case "late":
                send(id=request["id"], **ending)
                return say(value)
            case "complain":
                print(value.replace("SERVERS", json.dumps(servers)), file=sys.stderr, flush=True)
            case "leave":
                subprocess.Popen(["sleep", value])
            case "detach":
                subprocess.Popen(["sleep", value], start_new_session=True)
            case "linger":
                atexit.register(time.sleep, value)
            case "exit":
                sys.exit(value)
            case "end":
                ending = value
    return send(id=request["id"], **ending)


while True:
    request = receive()
    servers = request.get("params", {}).get("mcpServers", servers)
    match request.get("method"):
        case "initialize":
            send(id=request["id"], result={"protocolVersion": 1, "agentCapabilities": {"loadSession": True}})
        case "session/load" if script.get("load") == "hang":
            time.sleep(60)
        case "session/load" if script.get("load") == "fail":
            send(id=request["id"], error={"code": -32603, "message": "no such session"})
        case "session/new" | "session/load":
            if request["method"] == "session/load":
                say("An old message.")
            send(id=request["id"], result={"sessionId": "s", "configOptions": script.get("options", [])})
        case "session/prompt":
            play(request)
        case _ if "id" in request:
            send(id=request["id"], result={})
