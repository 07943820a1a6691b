import dataclasses
import enum
from pathlib import Path
from typing import NamedTuple

import ormsgpack
import pytest
from langgraph.checkpoint.serde.jsonplus import EXT_CONSTRUCTOR_POS_ARGS, JsonPlusSerializer
from pydantic import BaseModel, SecretStr

from graphdock.config.settings import Settings
from graphdock.storage.serde import make_serde


@dataclasses.dataclass
class Point:
    x: int


class Model(BaseModel):
    point: Point


class Pair(NamedTuple):
    left: int


class Colour(enum.Enum):
    RED = 1


def naming(module, name, *arguments):
    return "msgpack", ormsgpack.packb(
        ormsgpack.Ext(EXT_CONSTRUCTOR_POS_ARGS, ormsgpack.packb((module, name, arguments)))
    )


def test_a_projects_own_data_classes_load_by_default():
    serde = make_serde(Settings())
    values = [
        Point(1),
        Model(point=Point(2)),
        Pair(3),
        Colour.RED,
        SecretStr("s"),
        Path("a"),
        {Colour.RED},
    ]

    loaded = serde.loads_typed(serde.dumps_typed(values))

    assert (loaded, list(map(type, loaded))) == (values, list(map(type, values)))


@pytest.mark.parametrize("callee", [("os", "mkdir"), ("logging", "FileHandler")])
def test_a_tampered_checkpoint_calls_neither_a_function_nor_a_class_that_acts(tmp_path, callee):
    blob = naming(*callee, str(made := tmp_path / "made"))

    make_serde(Settings()).loads_typed(blob)
    assert not made.exists()
    JsonPlusSerializer(allowed_msgpack_modules=True).loads_typed(blob)
    assert made.exists()
