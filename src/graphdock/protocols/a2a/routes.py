"""`/a2a/{assistant_id}` and the agent cards. `a2a-sdk` is imported by the first call that needs it."""

from importlib.util import find_spec
from urllib.parse import quote

from graphdock.errors import Invalid, Unsupported
from graphdock.protocols.a2a import views
from graphdock.web.call import Call, Query
from graphdock.web.responses import Response
from graphdock.web.routing import Routes
from graphdock.wire import Json

routes = Routes("a2a")


class CardQuery(Query):
    assistant_id: str | None = None


@routes.get("/a2a/{assistant_id}")
@routes.get("/a2a/{assistant_id}/.well-known/agent.json", documented=False)
@routes.get("/a2a/{assistant_id}/.well-known/agent-card.json")
async def get_agent_card(call: Call, assistant_id: str) -> Json:
    _require_extra()
    assistant = await call.ops.assistants.get_for_use(call.caller, assistant_id)
    takes = await call.ops.inputs.of(call.caller, assistant)
    auth = call.settings.auth
    url = f"{_base_url(call)}/a2a/{quote(assistant_id, safe='')}"
    return views.card(assistant, takes, url, bearer=bool(auth.api_keys or auth.oidc))


@routes.get("/.well-known/agent-card.json")
async def get_default_agent_card(call: Call, query: CardQuery) -> Json:
    assistant_id = query.assistant_id or call.settings.default_a2a_assistant
    if not assistant_id or "\0" in assistant_id:
        raise Invalid("assistant_id: name an assistant here, or set DEFAULT_A2A_ASSISTANT_ID.")
    return await get_agent_card(call, assistant_id)


@routes.post("/a2a/{assistant_id}")
async def call_agent(call: Call, assistant_id: str) -> Response:
    """JSON-RPC. The method's spelling picks the version: `SendMessage` is 1.0, and `message/send` is 0.3."""
    _require_extra()
    from graphdock.protocols.a2a.methods import answer

    return await answer(call, assistant_id)


def _require_extra() -> None:
    if not find_spec("a2a"):
        raise Unsupported("A2A needs an extra. Install it with: pip install 'graphdock[a2a]'")


def _base_url(call: Call) -> str:
    settings, prefix = call.settings, call.settings.http.mount_prefix
    if settings.public_url or not (host := call.header("host")):
        return settings.server_url.removesuffix(prefix) + prefix
    return f"{call.scope['scheme']}://{host}{call.scope.get('root_path', '').rstrip('/')}{prefix}"
