"""The LangGraph SDK's API."""

from graphdock.protocols.sdk import (
    activity,
    assistants,
    crons,
    prune,
    runs,
    states,
    store,
    thread_stream,
    threads,
)

routes = [
    *assistants.routes,
    *threads.routes,
    *thread_stream.routes,
    *states.routes,
    *runs.routes,
    *activity.routes,
    *crons.routes,
    *prune.routes,
    *store.routes,
]
