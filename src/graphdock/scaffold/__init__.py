"""The files that graphdock writes for a user: a new project, its image and its Compose stack."""
