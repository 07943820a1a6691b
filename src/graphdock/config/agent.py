"""What a project's own code reads through graphdock: `prompts` and `mcp_servers`."""

from typing import Any, Literal, Self

from pydantic import model_validator

from graphdock.config.section import REQUIRED, Section, key

_HTTP_KEYS = ("url", "headers", "timeout_seconds", "sse_read_timeout_seconds")
_KEYS_OF = {
    "streamable_http": (*_HTTP_KEYS, "terminate_on_close"),
    "sse": _HTTP_KEYS,
    "stdio": ("command", "args", "env", "cwd", "encoding", "encoding_error_handler"),
    "websocket": ("url",),
}


class Prompt(Section):
    prompt_id: str = key(REQUIRED, "The name to give to `get_prompt`.", min_length=1)
    version: int = key(1, "The prompt's version.")
    content: str = key(REQUIRED, "A Jinja2 template.")
    tags: list[str] = key(list, "Labels for your own use.")


class McpServer(Section):
    name: str = key(REQUIRED, "The server's name.", min_length=1)
    transport: Literal["streamable_http", "sse", "stdio", "websocket"] = key(
        "streamable_http", "How to reach it."
    )
    url: str | None = key(None, "Its URL, for every transport but `stdio`.", repr=False)
    headers: dict[str, str] = key(dict, "Headers to send.", repr=False)
    timeout_seconds: float | None = key(None, "The HTTP timeout.", gt=0)
    sse_read_timeout_seconds: float | None = key(None, "How long to wait for an event.", gt=0)
    terminate_on_close: bool | None = key(None, "End the MCP session when the connection closes.")
    command: str | None = key(None, "For `stdio`: the program.")
    args: list[str] = key(list, "For `stdio`: its arguments.", repr=False)
    env: dict[str, str] = key(dict, "For `stdio`: its variables.", repr=False)
    cwd: str | None = key(None, "For `stdio`: its working directory. The default is the config's folder.")
    encoding: str | None = key(None, "For `stdio`: the encoding of its messages.")
    encoding_error_handler: Literal["strict", "ignore", "replace"] | None = key(
        None, "For `stdio`: what to do with bytes that do not decode."
    )
    session_kwargs: dict[str, Any] = key(dict, "Passed on to the MCP client session.", repr=False)

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        needed = "command" if self.transport == "stdio" else "url"
        if not getattr(self, needed):
            raise ValueError(f"the transport `{self.transport}` needs `{needed}`")
        for name in self.model_dump(exclude_defaults=True, exclude={"name", "transport", "session_kwargs"}):
            if name not in _KEYS_OF[self.transport]:
                raise ValueError(f"the transport `{self.transport}` has no use for `{name}`. Remove the key")
        return self
