"""Guardrails: checks on what goes into a run and what comes out of it, for every protocol."""
