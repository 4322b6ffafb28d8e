"""Churn: who is likely to leave, and why."""
