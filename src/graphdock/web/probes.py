"""Health checks, and what the server says of itself."""

from importlib.metadata import version

from graphdock.web import responses
from graphdock.web.api import PROBES
from graphdock.web.call import Call
from graphdock.web.responses import Response
from graphdock.web.routing import Routes
from graphdock.wire import Json

routes = Routes(PROBES, public=True)


@routes.get("/live")
async def live(call: Call) -> Json:
    """200 for as long as the process answers."""
    return {"status": "alive"}


@routes.get("/ready")
async def ready(call: Call) -> Response:
    """200 if this instance should get requests. Otherwise 503, with the dependency that is failing."""
    return await _report(call, "ready")


@routes.get("/health")
async def health(call: Call) -> Response:
    """As `/ready`. Under Idun's `config.yaml` it has Idun's fields too."""
    return await _report(call, "ok" if call.settings.is_idun else "healthy", as_idun=call.settings.is_idun)


@routes.get("/ok")
async def ok(call: Call) -> Response:
    """As `/ready`, in the form that LangChain's tools expect."""
    is_ready = call.settings.http.disable_meta or (await call.ops.health.check())[0]
    return responses.json({"ok": is_ready}, 200 if is_ready else 503)


async def _report(call: Call, word: str, as_idun: bool = False) -> Response:
    is_ready, states = await call.ops.health.check()
    failing = [name for name, state in states.items() if state != "ok"]
    status = "unavailable" if not is_ready else "degraded" if failing else word
    report: Json = {"status": status, "failing": failing, **states}
    if as_idun:
        report |= {"service": "graphdock", "version": version("graphdock")}
        report |= {"agent_ready": is_ready, "agent_name": call.ops.graph_ids[0]}
    return responses.json(report, 200 if is_ready else 503)


@routes.get("/", group="meta")
@routes.get("/info", group="meta")
async def info(call: Call) -> Json:
    """The server's version and features."""
    features = ("assistants", "crons", "strict_resume", "stream_lifecycle", "stream_namespaces")
    flags = dict.fromkeys(features, True) | {"langsmith": False}
    return {
        "name": "graphdock",
        "version": version("graphdock"),
        "langgraph_py_version": version("langgraph"),
        "flags": flags,
        "host": {"kind": "self-hosted"},
    }
