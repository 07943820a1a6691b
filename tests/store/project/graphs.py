from langgraph.config import get_store
from langgraph.graph import StateGraph


def remember(state: dict, config) -> dict:
    """A sync node, so the store is called from a thread."""
    namespace = tuple(state.get("namespace") or ("users", config["configurable"]["user_id"], "notes"))
    get_store().put(namespace, "from-graph", {"text": state["text"]})
    return {"found": [item.key for item in get_store().search(namespace, query=state["text"])]}


agent = StateGraph(dict).add_node(remember).add_edge("__start__", "remember")
