from pathlib import Path

PROJECT = Path(__file__).with_name("project")
EMPTY = {"log": []}
