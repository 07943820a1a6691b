"""Long-term memory: items under namespaces, with filters, expiry and semantic search."""
