import asyncio
import operator
from typing import Annotated, TypedDict

from langgraph.graph import StateGraph


class State(TypedDict):
    sleep: float
    seen: Annotated[list, operator.add]


async def look(state: State, config) -> dict:
    await asyncio.sleep(state.get("sleep", 0))
    settings = config["configurable"]
    user = settings["langgraph_auth_user"]
    return {"seen": [[user.identity, user.get("team"), user.get("access_token"), settings.get("api_key")]]}


agent = StateGraph(State).add_node(look).add_edge("__start__", "look")
