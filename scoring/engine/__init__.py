"""The engine that runs every job: time, features, the model registry, checks and commit."""
