"""What ten times the rows costs, for the load and the run of each job."""

from measure import DAY, customers_file, events_file, new_workspace, scoring, scratch, show, training_file, write_csv

from scoring.synthetic import data

SOURCES = {
    "customers": (300_000, customers_file),
    "events": (1_000_000, events_file),
    "mortality": (300, lambda file, count: write_csv(file, [data.mortality(count, 20, DAY.year - 1)])),
}

with scratch() as folder:
    for kind, (smaller, make) in SOURCES.items():
        costs = []
        for count in (smaller, 10 * smaller):
            workspace, options = new_workspace(folder / f"{kind}{count}"), []
            if kind == "customers":
                scoring(workspace, "load", kind, training_file(folder / "history.csv"), "--date", "2025-02-28")
                options = ["--date", DAY]
            load = scoring(workspace, "load", kind, make(folder / "rows.csv", count), *options)
            costs.append((load, scoring(workspace, "run", "--as-of", DAY)))
            print(f"{kind}, {count:,}. Load: {load}. Run: {costs[-1][1]}.")
        for step, small, large in zip(("load", "run"), *costs, strict=True):
            show(f"{kind} {step}, ten times / once", large.seconds / small.seconds, 12)
        show(f"{kind} peak memory / the 3 GB limit", max(each.megabytes for each in costs[1]) / 3000, 1)
