"""The SQL of `graphdock import`: reading other databases, and adding whole threads to ours."""
