"""Churn from dated snapshots of the customers, and from labels or files of leavers."""
