"""A GeoJSON file's shapes, matched with regions and laid out on the page."""

import json
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from scoring.base.errors import ScoringError, listed
from scoring.engine.charts import Map
from scoring.ingest import headers
from scoring.learning.arrays import Array

_WIDTH, _MOST_HEIGHT, _LETTER_PIXELS = 760, 560, 15
_LARGEST_BYTES = 200 * 2**20
# The colours change at these multiples of a step, on either side of zero.
_EDGES, _STEPS = (0.5, 1.5, 2.5), (0.01, 0.02, 0.04, 0.06, 0.1, 0.2, 0.4, 1)


def layout(chart: Map) -> dict[str, Any]:
    """What the template needs to draw the map. A file that cannot be used raises, saying why."""
    shapes = _shapes(chart)
    regions = _regions([properties for properties, _ in shapes], chart.values)
    if not any(regions):
        raise ScoringError(
            f"No shape in {chart.file.name} has a property that names a region, such as {next(iter(chart.values))}."
        )
    rings, height = _projected([own for _, own in shapes], [bool(region) for region in regions])
    spread = np.quantile([abs(chart.values[region]) for region in regions if region], 0.9)
    step = next((step for step in _STEPS if 3.5 * step >= spread), _STEPS[-1])
    edges = [sign * step * edge for sign in (-1, 1) for edge in _EDGES[::sign]]
    drawn = [
        {
            "path": _path(own),
            "shade": int(np.searchsorted(edges, chart.values[region])) if region else "x",
            "label": f"{region}: {chart.values[region]:+.0%}" if region else "",
        }
        for region, own in zip(regions, rings, strict=True)
    ]
    key = [f"{shade * step:+.0%}" if shade else "0" for shade in range(-len(_EDGES), len(_EDGES) + 1)]
    lacking = [region for region in chart.values if region not in regions]
    return {
        "type": "map",
        "title": chart.title,
        "note": chart.note + (f" The map has no shape for {listed(lacking)}." if lacking else ""),
        "width": _WIDTH,
        "height": height,
        "shapes": [shape for shape in drawn if shape["path"]],
        "places": list(_places(regions, rings)),
        "key": [f"{key[0]} or less", *key[1:-1], f"{key[-1]} or more"],
    }


def _shapes(chart: Map) -> list[tuple[Mapping[str, Any], list[Array]]]:
    """The properties and the rings of each feature that has an area."""
    try:
        if chart.file.stat().st_size > _LARGEST_BYTES:
            raise ScoringError(f"{chart.file.name} is over {_LARGEST_BYTES // 2**20} MB. Simplify its outlines.")
        features = json.loads(chart.file.read_bytes())["features"]
        shapes = [
            ({"id": each.get("id"), **(each.get("properties") or {})}, list(_rings(each.get("geometry"))))
            for each in features
        ]
    except OSError as error:
        raise ScoringError(f"{chart.file.name} cannot be read: {error.strerror}.") from None
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        raise ScoringError(f"{chart.file.name} is not a GeoJSON FeatureCollection in UTF-8.") from None
    return [(properties, rings) for properties, rings in shapes if rings]


def _rings(geometry: Mapping[str, Any] | None) -> Iterator[Array]:
    match geometry:
        case {"type": "Polygon", "coordinates": rings}:
            points = (np.array([point[:2] for point in ring], float) for ring in rings if len(ring) > 2)
            yield from (ring for ring in points if np.isfinite(ring[:, 1]).all() and np.isfinite(ring[:, 0]).all())
        case {"type": "MultiPolygon", "coordinates": polygons}:
            for rings in polygons:
                yield from _rings({"type": "Polygon", "coordinates": rings})
        case {"type": "GeometryCollection", "geometries": parts}:
            for part in parts:
                yield from _rings(part)


def _regions(properties: Sequence[Mapping[str, Any]], regions: Collection[str]) -> list[str | None]:
    """Each shape's region, by the one property that names the most of them."""
    keys = {headers.key(region): region for region in regions}

    def named(value: object) -> str | None:
        key = headers.key(str(value)) if isinstance(value, str | int) else ""
        if key in keys or key.isascii():
            return keys.get(key)
        # Chinese and Japanese names come with and without their rank, as 北京市 and 北京 do.
        longer = [keys[each] for each in keys if min(len(each), len(key)) > 1 and _starts_alike(each, key)]
        return longer[0] if len(longer) == 1 else None

    found = (
        [named(own.get(name)) for own in properties] for name in dict.fromkeys(n for own in properties for n in own)
    )
    return max(found, key=lambda own: len(set(own) - {None}), default=[])


def _starts_alike(first: str, second: str) -> bool:
    return min(first[0], second[0]) >= "\u3400" and (first.startswith(second) or second.startswith(first))


def _projected(shapes: Sequence[Sequence[Array]], has_value: Sequence[bool]) -> tuple[list[list[Array]], int]:
    """The rings in pixels, framed around the shapes that have a value, and the frame's height."""
    framed = np.vstack(
        [ring for rings, is_framed in zip(shapes, has_value, strict=True) if is_framed for ring in rings]
    )
    is_degrees = np.abs(framed).max() <= 360
    longitudes = np.radians(framed[:, 0])
    centre = math.degrees(math.atan2(np.sin(longitudes).mean(), np.cos(longitudes).mean()))
    squeeze = math.cos(math.radians((framed[:, 1].min() + framed[:, 1].max()) / 2))

    def flat(ring: Array) -> Array:
        if not is_degrees:
            return np.asarray(ring * [1, -1])
        # Islands beyond the date line stay beside their country.
        turns = round((ring[:, 0].mean() - centre) / 360)
        return np.column_stack([(ring[:, 0] - 360 * turns) * squeeze, -ring[:, 1]])

    flats = [list(map(flat, rings)) for rings in shapes]
    points = np.vstack([ring for rings, is_framed in zip(flats, has_value, strict=True) if is_framed for ring in rings])
    low, size = points.min(axis=0), np.maximum(np.ptp(points, axis=0), 1e-9)
    scale = min((_WIDTH - 8) / size[0], _MOST_HEIGHT / size[1])
    corner = np.array([(_WIDTH - scale * size[0]) / 2, 4])
    return [[(ring - low) * scale + corner for ring in rings] for rings in flats], round(scale * size[1]) + 8


def _places(regions: Sequence[str | None], shapes: Sequence[Sequence[Array]]) -> Iterator[tuple[str, int, int]]:
    """The middle of each region that has room for its name, since paper and phones show no tooltip."""
    for region, rings in zip(regions, shapes, strict=True):
        ring = max(rings, key=lambda ring: np.ptp(ring, axis=0).prod())
        y, following = (ring[:, 1].min() + ring[:, 1].max()) / 2, np.roll(ring, -1, axis=0)
        if not region or np.ptp(ring[:, 1]) < _LETTER_PIXELS * 3:
            continue
        # The middle of a bent region's box may lie in its neighbour, so the widest stretch inside it is taken.
        crosses = (ring[:, 1] < y) != (following[:, 1] < y)
        (x0, y0), (x1, y1) = ring[crosses].T, following[crosses].T
        left, right = max(
            np.sort(x0 + (y - y0) * (x1 - x0) / (y1 - y0)).reshape(-1, 2), key=lambda ends: ends[1] - ends[0]
        )
        if right - left > _LETTER_PIXELS * sum(1 if letter < "\u3000" else 1.6 for letter in region):
            yield region, round((left + right) / 2), round(y)


def _path(rings: Sequence[Array]) -> str:
    """SVG for the rings, with one point to a pixel, so that a detailed file makes a small page."""
    parts = []
    for ring in rings:
        pixels = ring.round().astype(int)
        pixels = pixels[np.append(True, np.diff(pixels, axis=0).any(axis=1))]
        is_in_view = (pixels.max(axis=0) >= 0).all() and (pixels.min(axis=0) <= _WIDTH).all()
        if len(pixels) > 2 and is_in_view:
            steps = " ".join(map(str, np.diff(pixels, axis=0).ravel().tolist()))
            parts.append(f"M{pixels[0, 0]} {pixels[0, 1]}l{steps}z")
    return "".join(parts)
