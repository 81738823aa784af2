"""A watch command: delivers each file in a folder once. Its cursor is the list of those it has delivered."""

import json
import sys
from pathlib import Path

request = json.load(sys.stdin)
seen = request["cursor"] or []
unseen = sorted(path for path in Path(request["config"]["folder"]).glob("*.txt") if path.name not in seen)
if unseen:
    result = {"outcome": "new-activity", "cursor": [*seen, unseen[0].name], "payload": unseen[0].read_text().strip()}
else:
    result = {"outcome": "idle", "cursor": seen}
json.dump(result, sys.stdout)
