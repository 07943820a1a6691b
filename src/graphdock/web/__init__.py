"""What the protocols share: routing, bodies, responses, SSE, origins and probes."""
