"""The LangGraph SDK's API."""

from graphdock.protocols.sdk import assistants, crons, prune, runs, states, store, threads

routes = [
    *assistants.routes,
    *threads.routes,
    *states.routes,
    *runs.routes,
    *crons.routes,
    *prune.routes,
    *store.routes,
]
