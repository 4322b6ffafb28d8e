"""The folder of a workspace: its paths, settings and job files, and the defaults that are copied into it."""
