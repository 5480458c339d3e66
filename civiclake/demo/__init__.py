"""The demo's invented data: hospitals, a portal and a lab. `cli/demo.py` runs the graph on it."""

from pathlib import Path

SAMPLES = Path(__file__).with_name("hospitals")
