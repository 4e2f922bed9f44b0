"""What a cell shows besides its output: values, pandas' tables and matplotlib's figures."""

from __future__ import annotations

import binascii
import contextlib
import datetime
import io
import json
import math
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_RESULTS = 50
MOST_BYTES = 8 << 20  # Of all of a cell's results, as JSON.
LONGEST_TEXT = 256 << 10
MOST_ROWS, MOST_COLUMNS, MOST_FIELDS, LONGEST_FIELD = 1000, 200, 20_000, 1000
MOST_PIXELS = 2000  # On a figure's side. Models refuse much larger pictures.


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}... [{len(text) - most} more characters]"


def as_text(value: object) -> dict[str, object]:
    text = repr(value)
    result: dict[str, object] = {"type": "text", "text": cut(text, LONGEST_TEXT)}
    # The daemon reads JSON only so deep.
    if len(text) <= LONGEST_TEXT and is_shallow(value, 32):
        with contextlib.suppress(TypeError, ValueError):
            result["json"] = json.loads(json.dumps(value, allow_nan=False, default=plain_scalar))
    return result


def is_shallow(value: object, depth: int) -> bool:
    items = value.values() if isinstance(value, dict) else value
    if not isinstance(value, (dict, list, tuple)):
        return True
    return depth > 0 and all(is_shallow(item, depth - 1) for item in items)  # type: ignore


def plain_scalar(value: Any) -> object:
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.generic) and value.dtype.kind in "biuf":
        return float(value) if value.dtype.kind == "f" else value.item()
    raise TypeError


def as_field(pandas: Any, value: Any) -> object:
    if pandas.api.types.is_scalar(value) and pandas.isna(value):
        return None
    with contextlib.suppress(TypeError):
        value = plain_scalar(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, (int, float)) else cut(str(value), LONGEST_FIELD)


def as_table(pandas: Any, value: Any) -> dict[str, object]:
    frame = value.to_frame() if isinstance(value, pandas.Series) else value
    total_rows, total_columns = frame.shape
    width = min(total_columns, MOST_COLUMNS)
    part = frame.iloc[:min(MOST_ROWS, MOST_FIELDS // max(width, 1)), :width]
    # By default pandas hides all but the few columns that fit a terminal.
    with pandas.option_context("display.max_columns", 50, "display.width", 1000):
        text = repr(value)
    return {
        "type": "table",
        "text": cut(text, LONGEST_TEXT),
        "columns": [cut(str(name), LONGEST_FIELD) for name in part.columns],
        "index": [as_field(pandas, label) for label in part.index],
        "rows": [[as_field(pandas, field) for field in row[1:]]
                 for row in part.itertuples(name=None)],
        "total_rows": total_rows,
        "total_columns": total_columns,
    }


def as_image(png: bytes) -> dict[str, object]:
    data = binascii.b2a_base64(png, newline=False).decode()
    return {"type": "image", "mime_type": "image/png", "data": data}


def draw(figure: Any) -> bytes:
    file = io.BytesIO()
    dpi = min(figure.dpi, MOST_PIXELS / max(figure.get_size_inches()))
    figure.savefig(file, format="png", dpi=dpi, bbox_inches="tight")
    return file.getvalue()


def own_picture(value: Any) -> bytes | None:
    """By the convention of notebooks, which Pillow follows."""
    png = value._repr_png_() if hasattr(type(value), "_repr_png_") else None
    return png if isinstance(png, bytes) else None


def is_part_of_figure(value: object) -> bool:
    """Such as what `plot` returns, which nobody wants to read."""
    artist = sys.modules.get("matplotlib.artist")
    first = value[0] if isinstance(value, (list, tuple)) and value else value
    return artist is not None and isinstance(first, artist.Artist)


class Results:
    def __init__(self) -> None:
        self._results: list[dict[str, object]] = []
        self._bytes = self._left_out = 0
        sys.meta_path.insert(0, self)

    def display(self, *values: Any) -> None:
        """Adds each value to the cell's results."""
        pandas, figures = sys.modules.get("pandas"), sys.modules.get("matplotlib.figure")
        for value in values:
            if pandas and isinstance(value, (pandas.DataFrame, pandas.Series)):
                self._add(as_table(pandas, value))
            elif figures and isinstance(value, figures.Figure):
                if pyplot := sys.modules.get("matplotlib.pyplot"):
                    pyplot.close(value)
                self._add(as_image(draw(value)))
            elif png := own_picture(value):
                self._add(as_image(png))
            elif not is_part_of_figure(value):
                self._add(as_text(value))

    def show_figures(self) -> None:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            figures = [pyplot.figure(number) for number in pyplot.get_fignums()]
            pyplot.close("all")  # First, or one that cannot be drawn would fail every later cell.
            self.display(*figures)

    def take(self) -> list[dict[str, object]]:
        results, self._results = self._results, []
        if self._left_out:
            note = (f"[{self._left_out} left out: a cell may have {MOST_RESULTS} results, of "
                    f"{MOST_BYTES >> 20} MiB in all; save the rest as files]")
            results.append({"type": "text", "text": note})
        self._bytes = self._left_out = 0
        return results

    def _add(self, result: dict[str, object]) -> None:
        size = len(json.dumps(result))
        if len(self._results) == MOST_RESULTS or self._bytes + size > MOST_BYTES:
            self._left_out += 1
        else:
            self._results.append(result)
            self._bytes += size

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        """Takes over `pyplot.show`. A back end would not do, since code often chooses its own."""
        if name != "matplotlib.pyplot":
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path, target)
        load = spec.loader.exec_module

        def load_and_adapt(pyplot: Any) -> None:
            load(pyplot)
            pyplot.show = lambda *_, **__: self.show_figures()
            pyplot.Figure.show = lambda figure, *_, **__: self.display(figure)

        spec.loader.exec_module = load_and_adapt
        return spec
