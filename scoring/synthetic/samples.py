"""Files of synthetic data that end today, for the tutorials and the demo."""

import json
import math
from collections.abc import Callable
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from scoring.base.errors import ScoringError, listed, unknown
from scoring.synthetic import shop
from scoring.synthetic.business import Business
from scoring.synthetic.data import region_names
from scoring.synthetic.lives import lives

_REGIONS = 7
_AGE_GROUP_STARTS = [0, 1, *range(10, 50, 10), *range(50, 95, 5)]


def subscription_tables(today: date) -> dict[str, pd.DataFrame]:
    return Business(2500, today, weeks=52).export(today)


def _shop_tables(today: date) -> dict[str, pd.DataFrame]:
    return {"orders": shop.orders(250, 180, today, items=300), "products": shop.products(300)}


def deaths(today: date) -> pd.DataFrame:
    """Deaths and exposure by region, sex and age group, for the twenty years before this one."""
    rows = lives(_REGIONS, 20, today.year - 1)
    ends = [f"-{start - 1}" for start in _AGE_GROUP_STARTS[1:]] + ["+"]
    labels = ["0", *(f"{start}{end}" for start, end in zip(_AGE_GROUP_STARTS[1:], ends[1:], strict=True))]
    rows["age"] = pd.cut(rows.age, [*_AGE_GROUP_STARTS, np.inf], right=False, labels=labels)
    return rows.groupby(["region", "sex", "age", "year"], as_index=False)[["deaths", "exposure"]].sum().round(1)


def region_shapes() -> str:
    """GeoJSON of the regions of `deaths`, as one hexagon with the others around it."""

    def at(radius: float, sixths: float) -> list[float]:
        return [radius * math.sin(sixths * math.pi / 3), radius * math.cos(sixths * math.pi / 3)]

    places = {"North": 0, "East": 1, "Coast": 2, "South": 3, "West": 4, "Highlands": 5}
    features = []
    for name in region_names(_REGIONS):
        centre = np.array(at(math.sqrt(3), places[name]) if name in places else [0, 0])
        ring = np.round([centre + at(1, 0.5 - corner) for corner in range(7)], 3).tolist()
        geometry = {"type": "Polygon", "coordinates": [ring]}
        features.append({"type": "Feature", "properties": {"name": name}, "geometry": geometry})
    return json.dumps({"type": "FeatureCollection", "features": features})


def _as_csv(tables: dict[str, pd.DataFrame]) -> dict[str, str]:
    return {f"{name}.csv": frame.to_csv(index=False) for name, frame in tables.items()}


_SAMPLES: dict[str, Callable[[date], dict[str, str]]] = {
    "subscriptions": lambda today: _as_csv(subscription_tables(today)),
    "shop": lambda today: _as_csv(_shop_tables(today)),
    "actuary": lambda today: _as_csv({"deaths": deaths(today)}) | {"regions.geojson": region_shapes()},
}


def sample(name: str, folder: str | Path = ".") -> list[Path]:
    """The synthetic files written for one tutorial: "subscriptions", "shop" or "actuary". None is overwritten."""
    if name not in _SAMPLES:
        raise unknown("sample", name, _SAMPLES)
    files = {Path(folder).expanduser() / file: text for file, text in _SAMPLES[name](date.today()).items()}
    if taken := [file for file in files if file.exists()]:
        raise ScoringError(f"Nothing was written, so as not to overwrite {listed(taken)}. Name another folder.")
    for file, text in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    return list(files)
