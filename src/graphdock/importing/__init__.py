"""`graphdock import`. The source is only read, and what is copied once stays copied."""
