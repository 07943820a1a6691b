import json
import re

import jsonschema

from graphdock.scaffold.project import SCHEMA
from scripts.reference import DOCS, generated

EXAMPLE = json.loads(re.search(r"```json\n(.*?)```", (DOCS / "configuration.md").read_text(), re.DOTALL)[1])


def test_what_is_generated_is_up_to_date():
    for path, text in generated().items():
        assert path.read_text() == text, f"{path.name}: run python scripts/reference.py"


def test_the_documented_example_loads_cleanly(load, folder):
    (folder / "src").mkdir()
    assert load(EXAMPLE).warnings == ()


def test_the_schema_passes_a_real_config_and_flags_faults():
    schema = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_text()))
    assert schema.is_valid(EXAMPLE | {"$schema": "./schema.json", "image_distro": "wolfi"})
    assert not schema.is_valid({"http": {"disable_stor": True}})
    assert not schema.is_valid({"checkpointer": {"durability": "fast"}})
    assert not schema.is_valid({"graphs": {"agent": 1}})
