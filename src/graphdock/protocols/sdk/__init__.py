"""The LangGraph SDK's API."""

from graphdock.protocols.sdk import assistants, runs, states, threads

routes = [*assistants.routes, *threads.routes, *states.routes, *runs.routes]
