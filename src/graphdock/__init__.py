"""A self-hosted server for LangGraph agents."""
