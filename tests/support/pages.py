"""The examples on a page of the manual."""

import json
import re

from tests.support.programs import ROOT


def examples(page: str, language: str = "python") -> list[str]:
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text("utf-8"), re.M | re.S)
    assert found, f"{page} has no {language} example"
    return found


def config_examples(page: str) -> list[dict]:
    return [json.loads(example) for example in examples(page, "json")]
