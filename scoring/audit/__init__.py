"""Asking about results: query, explain, replay, diff, evaluate and export."""
