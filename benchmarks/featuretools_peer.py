# /// script
# requires-python = "==3.14.*"
# dependencies = ["featuretools==1.31.0", "pandas<3", "setuptools<80", "pyarrow"]
# ///
"""Featuretools' features of an order log at given cutoffs. It needs an older pandas, so it runs by `uv run --script`.

Usage: featuretools_peer.py ORDERS CUTOFFS OUTPUT, all Parquet. Prints the seconds and processor seconds taken.
"""

import sys
import time

import featuretools as ft
import pandas as pd

orders, cutoffs = (pd.read_parquet(file) for file in sys.argv[1:3])
entities = ft.EntitySet().add_dataframe(orders, "orders", index="line", make_index=True, time_index="time")
entities.normalize_dataframe("orders", "customers", "customer")
primitives = ["count", "sum", "mean", "max", "min", "std", "time_since_last", "time_since_first", "avg_time_between"]
wall, processor = time.perf_counter(), time.process_time()
features, _ = ft.dfs(
    entityset=entities,
    target_dataframe_name="customers",
    cutoff_time=cutoffs,
    include_cutoff_time=False,
    cutoff_time_in_index=True,
    agg_primitives=primitives,
    trans_primitives=[],
    max_depth=1,
)
print(time.perf_counter() - wall, time.process_time() - processor)
features.astype(float).reset_index().to_parquet(sys.argv[3])
