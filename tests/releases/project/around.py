"""Auth, embeddings, and a webhook receiver that is down while a release is recorded."""

import os

from fastapi import FastAPI, Response
from langgraph_sdk import Auth

auth, app, received = Auth(), FastAPI(), []


@auth.authenticate
async def authenticate() -> dict:
    return {"identity": "someone", "plan": "gold"}


def embed(texts):
    return [[text.count("a") + 1, text.count("b"), text.count("c")] for text in texts]


@app.post("/hook")
async def receive(run: dict):
    if "RECORDING" in os.environ:
        return Response(status_code=503)
    received.append(run)


@app.get("/hook")
async def deliveries():
    return received
