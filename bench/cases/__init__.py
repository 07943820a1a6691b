"""The operations that `interfaces.py` times, one module an interface, in the order of its tables."""

from cases import a2a, agui, assistants, cli, console, crons, mcp, runs, shapes, store, threads, v2

CASES = [
    case
    for module in (assistants, threads, runs, store, crons, v2, agui, mcp, a2a, console, shapes, cli)
    for case in module.table.cases
]
