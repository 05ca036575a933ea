"""Runs every benchmark, each in a process of its own so that none warms up or crowds another."""

import subprocess
import sys

TOPICS = (
    *("startup", "text", "overview", "scan", "collections", "compare", "files"),
    *("graphs", "probe", "record", "watch", "checks", "browser"),
)

for topic in TOPICS:
    print(f"\n`python -m benchmarks.{topic}`\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{topic}"], check=True)
