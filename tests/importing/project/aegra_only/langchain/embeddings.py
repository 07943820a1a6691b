"""Aegra names its embedding model only as `provider:model`, so the scripted model enters here."""

from embed import embed
from langgraph.store.base.embed import EmbeddingsLambda


def init_embeddings(name):
    return EmbeddingsLambda(embed)
