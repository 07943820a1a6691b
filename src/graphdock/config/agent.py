"""What a project's own code reads through graphdock: `prompts` and `mcp_servers`."""

from typing import Any, Literal, Self

from pydantic import model_validator

from graphdock.config.section import REQUIRED, Section, key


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
    cwd: str | None = key(None, "For `stdio`: its working directory.")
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
        return self
