import json
import re

import jsonschema
import pytest

from graphdock.config.schema import config_schema
from scripts.reference import DOCS, PAGES, regenerated

EXAMPLE = json.loads(re.search(r"```json\n(.*?)```", (DOCS / "configuration.md").read_text(), re.DOTALL)[1])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_reference_is_up_to_date(page):
    assert page.read_text() == regenerated(page), "run: python scripts/reference.py"


def test_the_documented_example_loads_cleanly(load, folder):
    (folder / "src").mkdir()
    assert load(EXAMPLE).warnings == ()


def test_the_schema_passes_a_real_config_and_flags_faults():
    schema = jsonschema.Draft202012Validator(config_schema())
    assert schema.is_valid(EXAMPLE | {"$schema": "./schema.json", "image_distro": "wolfi"})
    assert not schema.is_valid({"http": {"disable_stor": True}})
    assert not schema.is_valid({"checkpointer": {"durability": "fast"}})
    assert not schema.is_valid({"graphs": {"agent": 1}})
