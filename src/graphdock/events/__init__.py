"""The event log's writer and readers, and the wake-ups between instances."""
