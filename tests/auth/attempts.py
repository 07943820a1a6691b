"""For each route, the requests by which one user might reach another's resources.

A route whose path names a resource is tried with no entry here, unless it needs a body. `<name>` in a request
stands for the id of such a resource. A new route of any other kind needs an entry, or a place on one of the lists.
"""

PUBLIC = {
    "GET /",
    "GET /info",
    "GET /ok",
    "GET /live",
    "GET /ready",
    "GET /health",
    "GET /metrics",
    "GET /openapi.json",
    "GET /docs",
    "GET /docs/{name}",
    "GET /console",
    "GET /console/{section}",
    "GET /console/{section}/{item}",
    "GET /console/icon.svg",
    "GET /console/assets/{digest}/{name:path}",
    "GET /console/api/session",
}

# They need a credential, and read only the project's own graphs, or the request itself.
ABOUT_THE_PROJECT = {
    f"GET /agent/{name}" for name in ("capabilities", "graph", "graph/mermaid", "graph/ascii", "config")
} | {"POST /console/api/markdown", "POST /console/api/layout"}

# Their protocols refuse inside a 200, or wait in silence for the thread to be made.
NEVER_404 = {
    "POST /a2a/{assistant_id}",
    "POST /threads/{thread_id}/commands",
    "POST /threads/{thread_id}/stream/events",
    "WEBSOCKET /threads/{thread_id}/stream/events",
}
# They act on an unfinished run.
STOPPING = {"POST /threads/{thread_id}/runs/{run_id}/cancel", "PATCH /threads/{thread_id}/runs/{run_id}"}

_RUN = {"assistant_id": "chat", "input": {"log": ["x"]}}
_HER_ASSISTANT = _RUN | {"assistant_id": "<assistant_id>", "on_completion": "keep"}
_CRON = {"schedule": "0 0 1 1 *"}
_ITEM = {"namespace": ["users", "<identity>", "notes"], "key": "k"}
_CHAT = {
    "threadId": "<thread_id>",
    "runId": "r",
    "messages": [{"id": "new", "role": "user", "content": "x"}],
    "state": {},
    "tools": [],
    "context": [],
    "forwardedProps": {},
}
_QUESTION = {"session_id": "<thread_id>", "query": "x"}
_SUBSCRIPTION = {"channels": ["values"], "since": 0}
_ON_A_THREAD = [_RUN, _RUN | {"if_not_exists": "create", "multitask_strategy": "rollback"}]


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


_MESSAGE = {"messageId": "new", "role": "ROLE_USER", "parts": [{"text": "x"}]}
_DEFAULT_AGENT = {"path": {"assistant_id": "approval"}}
_A2A = [
    rpc("SendMessage", message=_MESSAGE),
    _DEFAULT_AGENT | rpc("SendMessage", message=_MESSAGE | {"contextId": "<thread_id>"}),
    _DEFAULT_AGENT | rpc("GetTask", id="<task_id>"),
    _DEFAULT_AGENT | rpc("CancelTask", id="<task_id>"),
    _DEFAULT_AGENT | rpc("SendMessage", message=_MESSAGE | {"taskId": "<task_id>"}),
    _DEFAULT_AGENT | rpc("ListTasks"),
]

_AGENT = {
    "POST {}/run": [_CHAT],
    "POST {}/copilotkit/stream": [_CHAT],
    "POST {}/connect": [_CHAT],
    "POST {}/stream": [_QUESTION],
    "POST {}/invoke": [_QUESTION],
    "GET {}/sessions": [None],
}

ATTEMPTS = {
    "POST /assistants": [{"graph_id": "chat", "assistant_id": "<assistant_id>", "if_exists": "do_nothing"}],
    "GET /assistants": [None],
    "POST /assistants/search": [{}, {"metadata": {"team": "<team>"}}],
    "POST /assistants/count": [{"metadata": {"of": "<identity>"}}],
    "PATCH /assistants/{assistant_id}": [{"name": "x"}],
    "POST /assistants/{assistant_id}/latest": [{"version": 1}],
    "POST /threads": [{"thread_id": "<thread_id>", "if_exists": "do_nothing"}],
    "GET /threads": [None],
    "POST /threads/search": [{}, {"ids": ["<thread_id>"]}, {"metadata": {"team": "<team>"}}],
    "POST /threads/count": [{"metadata": {"of": "<identity>"}}],
    "POST /threads/prune": [
        {"thread_ids": ["<thread_id>"], "strategy": s} for s in ("delete", "keep_latest")
    ],
    "PATCH /threads/{thread_id}": [{"metadata": {"x": 1}}],
    "POST /threads/{thread_id}/state": [{"values": {"log": ["x"]}}],
    "POST /threads/{thread_id}/state/checkpoint": [{"checkpoint": {"checkpoint_id": "<checkpoint_id>"}}],
    **{f"POST /threads/{{thread_id}}/runs{end}": _ON_A_THREAD for end in ("", "/wait", "/stream")},
    **{f"POST /runs{end}": [_HER_ASSISTANT] for end in ("", "/wait", "/stream")},
    "POST /runs/batch": [[_HER_ASSISTANT], [_RUN | {"thread_id": "<thread_id>"}]],
    "POST /runs/cancel": [
        {"status": "all"},
        {"thread_id": "<busy_thread_id>", "run_ids": ["<pending_run_id>"]},
    ],
    "PATCH /threads/{thread_id}/runs/{run_id}": [{"status": "interrupted"}],
    "PATCH /threads/{thread_id}/state": [{"metadata": {"x": 1}}],
    "POST /threads/{thread_id}/commands": [
        {"id": 1, "method": "run.start", "params": _RUN},
        {"id": 1, "method": "state.get"},
        {"id": 1, "method": "state.listCheckpoints"},
        {"id": 1, "method": "state.fork", "params": {"checkpoint_id": "<checkpoint_id>"}},
    ],
    "POST /threads/{thread_id}/stream/events": [_SUBSCRIPTION],
    "WEBSOCKET /threads/{thread_id}/stream/events": [
        {"id": 1, "method": "subscription.subscribe", "params": _SUBSCRIPTION},
        {"id": 1, "method": "state.get"},
    ],
    "POST /runs/crons": [_RUN | _CRON | {"assistant_id": "<assistant_id>"}],
    "POST /threads/{thread_id}/runs/crons": [_RUN | _CRON, _RUN | _CRON | {"if_not_exists": "create"}],
    "POST /runs/crons/search": [{}, {"thread_id": "<thread_id>"}],
    "POST /runs/crons/count": [{"thread_id": "<thread_id>"}],
    "PATCH /runs/crons/{cron_id}": [{"enabled": False}],
    "POST /runs/search": [{}, {"thread_id": "<thread_id>"}, {"run_id": "<run_id>"}],
    "GET /overview": [None],
    "POST /mcp": [rpc("tools/list"), rpc("tools/call", name="<team>", arguments={"messages": ["x"]})],
    "POST /a2a/{assistant_id}": _A2A,
    "GET /.well-known/agent-card.json": ["assistant_id=<assistant_id>"],
    "PUT /store/items": [_ITEM | {"value": {}}],
    "GET /store/items": ["namespace=users.<identity>.notes&key=k", "namespace=notes&key=k"],
    "DELETE /store/items": [_ITEM],
    "POST /store/items/search": [{"namespace_prefix": prefix} for prefix in ([], ["users", "<identity>"])],
    "POST /store/namespaces": [{}, {"prefix": ["users", "<identity>"]}],
    **{name.format(root): sent for name, sent in _AGENT.items() for root in ("/agent", "/agents/{agent}")},
}
"""Each is a body, a query string, or None for neither. A body's `path` replaces ids in the path."""
