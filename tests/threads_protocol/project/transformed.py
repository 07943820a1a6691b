"""Graphs that were compiled with stream transformers."""

from dataclasses import dataclass
from functools import partial

from graphs import chain
from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware
from langchain_core.callbacks import adispatch_custom_event
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.config import get_stream_writer
from langgraph.graph import MessagesState
from langgraph.stream import StreamChannel, StreamTransformer
from langgraph.types import interrupt


class Censor(StreamTransformer):
    """Within its own scope it shouts, and hides `secret`. It drops custom events, and counts them."""

    required_stream_modes = ("custom",)
    before_builtins = True

    def __init__(self, scope, channel="dropped"):
        super().__init__(scope)
        self.count, self.dropped = 0, StreamChannel(channel)

    def init(self):
        return {"dropped": self.dropped}

    def process(self, event):
        method, data = event["method"], event["params"]["data"]
        if method == "custom":
            self.count += 1
            return False
        if tuple(event["params"]["namespace"]) != self.scope:
            return True
        if method == "values":
            if isinstance(data, dict):
                data.pop("secret", None)
            else:
                event["params"]["data"] = {"kind": type(data).__name__}
        elif method == "messages" and isinstance(data[0], dict):
            block = data[0].get("delta") or data[0].get("content") or {"text": ""}
            if block["text"] == "halt":
                raise ValueError("not to be said")
            block["text"] = block["text"].upper()
        return True

    def finalize(self):
        self.dropped.push(self.count)


class State(MessagesState):
    secret: str


async def speak(state):
    get_stream_writer()("the combination")
    await adispatch_custom_event("status", "the combination")
    model = GenericFakeChatModel(messages=iter([state["messages"][-1].text]))
    return {"secret": "the combination", "messages": [await model.ainvoke("")]}


@dataclass
class Typed:
    secret: str = ""
    unset: int = 0


censored = chain(State, {"speak": speak}).compile(transformers=[Censor])
enclosing = chain(State, {"inner": chain(State, {"speak": speak}).compile()}).compile(transformers=[Censor])
asking = chain(Typed, {"ask": lambda _: {"secret": interrupt("Which?")}}).compile(
    transformers=[partial(Censor, channel="other")]
)


class Mailer(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


@tool
def mail(to: str) -> str:
    """Sends a letter."""
    return "sent"


def private():
    call = {"name": "mail", "args": {"to": "someone@example.com"}, "id": "call"}
    model = Mailer(messages=iter([AIMessage("", tool_calls=[call]), "done"]), disable_streaming=True)
    return create_agent(model, [mail], middleware=[PIIMiddleware("email", apply_to_output=True)])
