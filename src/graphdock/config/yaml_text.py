"""YAML in which `3.10`, `007`, `no` and `2024-01-02` stay text until a key's type says otherwise."""

from collections.abc import Callable
from typing import Any

import yaml

Pairs = list[tuple[Any, Any]]


def parse_yaml(content: bytes, make_object: Callable[[Pairs], dict[Any, Any]]) -> Any:
    """`make_object` builds each mapping from the pairs that are written in it, as in `json.loads`."""

    def mapping(loader: yaml.SafeLoader, node: yaml.MappingNode) -> dict[Any, Any]:
        written = [pair for pair in node.value if pair[0].tag != "tag:yaml.org,2002:merge"]
        everything = loader.construct_mapping(node, deep=True)
        return everything | make_object(
            [tuple(loader.construct_object(n, deep=True) for n in p) for p in written]
        )

    def sequence(loader: yaml.SafeLoader, node: yaml.SequenceNode) -> list[Any]:
        return loader.construct_sequence(node, deep=True)

    class Loader(yaml.SafeLoader):
        pass

    Loader.add_constructor("tag:yaml.org,2002:map", mapping)
    Loader.add_constructor("tag:yaml.org,2002:seq", sequence)
    for tag in ("bool", "int", "float", "timestamp"):
        Loader.add_constructor(f"tag:yaml.org,2002:{tag}", _scalar)
    return yaml.load(content, Loader)


def _scalar(loader: yaml.SafeLoader, node: yaml.ScalarNode) -> Any:
    """A boolean or a number, if that loses nothing of what is written."""
    if node.tag.endswith("timestamp"):
        return node.value
    value = yaml.SafeLoader.yaml_constructors[node.tag](loader, node)
    return value if str(value).lower() == node.value.lower() else node.value
