"""Our checkpointer. A thread stores each list item once, and a list is ranges of item numbers."""
