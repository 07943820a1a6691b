"""Agents from LangChain's and deepagents' own constructors. Nothing here knows about the server."""

from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import tool
from langchain_openai import ChatOpenAI

model = ChatOpenAI(model="test-model")


@tool
def send_email(to: str) -> str:
    """Send the weekly report."""
    return f"sent to {to}"


@tool
def search(query: str) -> str:
    """Search the archive."""
    return f"{query}: 42"


mailer = create_agent(
    model,
    tools=[send_email],
    system_prompt="ROLE mailer",
    middleware=[HumanInTheLoopMiddleware({"send_email": True})],
)

researcher = create_deep_agent(
    model=model,
    system_prompt="ROLE lead",
    subagents=[
        {
            "name": "archivist",
            "description": "Finds facts in the archive.",
            "system_prompt": "ROLE archivist",
            "tools": [search],
            "interrupt_on": {"search": True},
        }
    ],
)
