"""A shop's support agent. It looks orders up freely, and a refund waits for a person's approval."""

import os

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.chat_models import init_chat_model
from langchain.tools import tool
from scripted_model import ScriptedModel

ORDERS = {"1001": ("a teapot", 24), "1002": ("two mugs", 18)}
MODELS = {"OPENAI_API_KEY": "openai:gpt-4o-mini", "ANTHROPIC_API_KEY": "anthropic:claude-haiku-4-5"}


@tool
def look_up_order(order_id: str) -> str:
    """Say what an order holds and what it cost."""
    if order_id not in ORDERS:
        return f"There is no order {order_id}."
    goods, price = ORDERS[order_id]
    return f"Order {order_id} is {goods} for ${price}."


@tool
def refund(order_id: str) -> str:
    """Pay an order back in full."""
    if order_id not in ORDERS:
        return f"There is no order {order_id}."
    return f"Refunded ${ORDERS[order_id][1]} for order {order_id}."


def choose_model():
    """What MODEL names, else a small model of the provider whose key is set, else the scripted one."""
    name = os.environ.get("MODEL") or next(
        (name for key, name in MODELS.items() if os.environ.get(key)), None
    )
    return init_chat_model(name) if name else ScriptedModel()


agent = create_agent(
    choose_model(),
    tools=[look_up_order, refund],
    system_prompt="You are a shop's support agent. Look an order up, then refund it if asked. Be brief.",
    middleware=[HumanInTheLoopMiddleware({"refund": True})],
)
