import json

import pytest

from graphdock.config.load import load_settings
from graphdock.errors import ConfigError


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def load(folder):
    """Write `content` (a dict, text or bytes) as the config file, and load it with only `env` set."""

    def load(content=None, env=None, name="aegra.json", **options):
        if content is None or isinstance(content, dict):
            content = json.dumps({"graphs": {"agent": "./graph.py:graph"}} | (content or {}))
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_settings(folder / name, environ={} if env is None else env, **options)

    return load


@pytest.fixture
def refusal(load):
    """The message with which `load` fails."""

    def refusal(*arguments, **options):
        with pytest.raises(ConfigError) as caught:
            load(*arguments, **options)
        return str(caught.value)

    return refusal
