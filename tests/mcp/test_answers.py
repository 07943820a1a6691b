"""The answer that MCP and A2A give for an agent whose last word is a tool's."""

from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from pydantic import BaseModel

from graphdock.protocols.mcp.tools import to_result
from graphdock.records import Result


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


class Weather(BaseModel):
    degrees: int


@tool(return_direct=True)
def forecast(city: str) -> str:
    """The weather in a city."""
    return f"Sun in {city}"


def result_of(calls, **options):
    calls = [{"id": str(number), "name": name, "args": args} for number, (name, args) in enumerate(calls)]
    agent = create_agent(Scripted(messages=iter([AIMessage("", tool_calls=calls)])), **options)
    return to_result(Result(agent.invoke({"messages": ["Weather?"]})))


def test_tools_that_return_directly_give_the_answer():
    result = result_of([("forecast", {"city": "Rome"}), ("forecast", {"city": "Oslo"})], tools=[forecast])

    assert result["content"] == [{"type": "text", "text": "Sun in Rome\nSun in Oslo"}]


def test_a_structured_response_made_by_a_tool_call_is_the_answer():
    result = result_of([("Weather", {"degrees": 21})], response_format=ToolStrategy(Weather))

    assert result["structuredContent"] == {"degrees": 21}
