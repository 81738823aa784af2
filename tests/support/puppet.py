"""A program as an agent, which does what its prompt says: one instruction a line. Calls are logged in `calls`."""

import json
import os
import sys
import time

text = sys.stdin.read()
call = {key: os.environ.get(f"WFC_{key.upper()}") for key in ("run_id", "node_id", "iterations")}
with open("calls", "a") as calls:
    calls.write(json.dumps(call | {"pid": os.getpid(), "text": text}) + "\n")

for verb, _, rest in (line.partition(" ") for line in text.splitlines()):
    if verb == "say":
        print(rest, flush=True)
    elif verb == "touch":
        open(rest, "w").close()
    elif verb == "sleep":
        time.sleep(float(rest))
    elif verb == "await":
        end = time.monotonic() + 60
        while not os.path.exists(rest) and time.monotonic() < end:
            time.sleep(0.01)
    elif verb == "ask":
        with open(os.environ["WFC_SIGNAL"], "w") as file:
            json.dump({"severity": "warning", "message": rest}, file)
    elif verb == "need" and not os.path.exists(rest):
        sys.exit(f"there is no {rest}")
    elif verb == "daemon" and os.fork() == 0:  # Leaves the session, and keeps the pipes open.
        os.setsid()
        with open("daemon.new", "w") as file:
            file.write(str(os.getpid()))
        os.replace("daemon.new", rest)
        for _ in range(600):
            if os.path.exists("chatter"):
                print("alive", file=sys.stderr, flush=True)
            time.sleep(0.1)
        os._exit(0)
