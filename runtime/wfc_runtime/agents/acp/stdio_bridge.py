"""A program that passes MCP messages from its input to a step's tool server, for agents that lack MCP over HTTP."""

import http.client
import os
import sys
from urllib.parse import urlsplit


def main(url: str) -> None:
    address = urlsplit(url)
    headers = {
        "Authorization": f"Bearer {os.environ['WFC_STEP_SECRET']}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    server = http.client.HTTPConnection(address.netloc)
    for line in filter(bytes.strip, sys.stdin.buffer):
        server.request("POST", address.path, line, headers)
        if answer := server.getresponse().read().strip():
            sys.stdout.buffer.write(answer + b"\n")
            sys.stdout.flush()


if __name__ == "__main__":
    main(sys.argv[1])
