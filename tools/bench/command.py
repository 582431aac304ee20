"""Running the command: $ANNFILE, or annfile on PATH."""
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

ANNFILE = os.environ.get("ANNFILE", "annfile")


def annfile(*arguments: object) -> str:
    """Return the results. The messages are shown only after a failure."""
    words = [ANNFILE, *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(words)}\n{done.stderr}exit status {done.returncode}")
    return done.stdout


def json_lines(*arguments: object) -> list[dict[str, Any]]:
    return [json.loads(line) for line in annfile(*arguments, "--json").splitlines()]


def query_stats(index: Path | str, queries: Path, found: Path, *options: object) -> dict[str, Any]:
    """Write the hits to `found`, and return the command's own `--stats`."""
    stats = found.with_name("stats.json")
    annfile("query", index, queries, "-o", found, "--stats", stats, *options)
    return json.loads(stats.read_text())
