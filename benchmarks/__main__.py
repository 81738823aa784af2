"""`python -m benchmarks [PART]...` prints the tables of docs/performance.md."""

import subprocess
import sys

PARTS = (
    "step_gap",
    "steps",
    "checkpoints",
    "sandbox",
    "compiler",
    "editor",
    "commands",
    "scaling",
    "views",
    "acp_overhead",
    "postgres",
)

failed = [
    part for part in sys.argv[1:] or PARTS if subprocess.run([sys.executable, "-m", f"benchmarks.{part}"]).returncode
]
sys.exit(f"These parts failed: {', '.join(failed)}" if failed else 0)
