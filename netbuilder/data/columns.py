"""What a script says about the columns that it wants."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

LENGTHS = "_lengths"


@dataclass(frozen=True)
class Label:
    """0 or 1, or false or true, as float32 [rows, 1]. A missing label is an error."""

    column: str


@dataclass(frozen=True)
class Dense:
    """Finite numbers, as float32 [rows, columns].

    A missing one becomes `missing`; None makes it an error. `whole` refuses fractions, such as a count written 2.088
    with a point between its thousands. `decimal` is the mark that the file has before a fraction.
    """

    columns: str | Sequence[str]
    _: KW_ONLY
    missing: float | None = 0.0
    whole: bool = False
    decimal: Literal[".", ","] = "."

    def __post_init__(self) -> None:
        if not self.columns:
            raise ValueError("Dense needs at least one column")
        if self.decimal not in (".", ","):
            raise ValueError(f"decimal is {self.decimal!r}, but must be '.' or ','")


@dataclass(frozen=True)
class Ids:
    """Categories, as all the rows' int64 ids in one vector, and as int32 `<name>_lengths`, the count in each row.

    Text is hashed to 64 bits, and an integer or a hexadecimal number is its own id. With `rows`, every kind is hashed
    into [0, rows). `split` separates the categories of one field; a list in Parquet needs none. A row without a
    category has no id, or the one id `missing`.

    The hash is MurmurHash64A with the seed 0, of trimmed text in UTF-8 (NFC) or of a number's eight little-endian
    bytes, modulo `rows`.
    """

    column: str
    kind: Literal["text", "integer", "hex"] = "text"
    _: KW_ONLY
    rows: int | None = None
    split: str | None = None
    missing: int | None = None

    def __post_init__(self) -> None:
        if self.kind not in ("text", "integer", "hex"):
            raise ValueError(f"kind is {self.kind!r}, but must be 'text', 'integer' or 'hex'")
        if self.rows is not None and not 0 < self.rows < 2**63:
            raise ValueError(f"rows is {self.rows}, but must be a positive int64")
        if self.rows is not None and not 0 <= (self.missing or 0) < self.rows:
            raise ValueError(f"missing is {self.missing}, but must be one of the {self.rows} rows")
        if self.split == "":
            raise ValueError("split is empty, but must be what stands between two categories")


Feature = Label | Dense | Ids
Features = Mapping[str, Feature]


def columns_of(feature: Feature) -> list[str]:
    columns = feature.columns if isinstance(feature, Dense) else feature.column
    return [columns] if isinstance(columns, str) else list(columns)


def wanted_columns(features: Features) -> list[str]:
    return list(dict.fromkeys(column for feature in features.values() for column in columns_of(feature)))


def checked(features: Features) -> Features:
    if not isinstance(features, Mapping) or not features or not all(isinstance(f, Feature) for f in features.values()):
        raise TypeError("features must map the names of blobs to a data.Label, data.Dense or data.Ids")
    for name, feature in features.items():
        if isinstance(feature, Ids) and f"{name}{LENGTHS}" in features:
            raise ValueError(f"'{name}{LENGTHS}' cannot name a feature, since it holds the lengths of '{name}'")
    return {str(name): feature for name, feature in features.items()}


def plain(name: str) -> str:
    """A column's name as it is compared."""
    return " ".join(name.split()).casefold()


def positions_in(header: Sequence[str], columns: Sequence[str]) -> dict[str, int]:
    """Where each column is, in whatever letter case. A ValueError says which is absent, or is there twice."""
    places: dict[str, list[int]] = {}
    for position, name in enumerate(header):
        places.setdefault(plain(name), []).append(position)
    if absent := [column for column in columns if plain(column) not in places]:
        raise ValueError(f"the header has no column {', '.join(absent[:5])}{', ...' * (len(absent) > 5)}")
    positions = {}
    for column in columns:
        alike = places[plain(column)]
        best = [position for position in alike if header[position].strip() == column] or alike
        if len(best) > 1:
            raise ValueError(f"the header has the column {column} {len(best)} times")
        positions[column] = best[0]
    return positions
