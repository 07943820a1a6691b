"""The user's code: graphs, factories, app and embeddings."""
