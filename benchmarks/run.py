"""Runs every benchmark, or those named, each in its own process, and prints Markdown tables."""

import subprocess
import sys
from pathlib import Path

folder = Path(__file__).parent
names = sys.argv[1:] or [path.stem.removeprefix("bench_") for path in sorted(folder.glob("bench_*.py"))]
failed = [name for name in names if subprocess.call([sys.executable, folder / f"bench_{name}.py"])]
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
