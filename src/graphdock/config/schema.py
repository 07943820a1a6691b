"""The JSON Schema of a config file, which gives editors completion and flags misspelled keys."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from graphdock.config.file import PASSED_OVER, ConfigFile, GraphEntry
from graphdock.wire import Json


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> Json:
        result = super().model_schema(schema)
        result.setdefault("additionalProperties", False)
        return result


def config_schema() -> Json:
    schema = ConfigFile.model_json_schema(schema_generator=_ForEditors)
    path = {"type": "string", "description": GraphEntry.model_fields["path"].description}
    graphs = schema["properties"]["graphs"]
    graphs["additionalProperties"] = {"anyOf": [path, graphs["additionalProperties"]]}
    schema["properties"] |= {name: {"description": f"No effect. {why}"} for name, why in PASSED_OVER.items()}
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema, "title": "graphdock's config file"}
