"""A record is a tree of fields. Each leaf is one column: a type, and perhaps a blob or an array."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from netbuilder.graph.references import BlobReference
from operators.core.errors import nearest

FIELD_SEPARATOR = ":"


class FeatureSpec(NamedTuple):
    feature_type: Any = None
    feature_names: Any = None
    feature_ids: Any = None
    feature_is_request_only: bool | None = None
    desired_hash_size: int | None = None
    feature_to_index: Any = None


class Metadata(NamedTuple):
    categorical_limit: int | None = None  # every id is below it
    expected_value: float | None = None
    feature_specs: FeatureSpec | None = None


class Field:
    """Two fields are equal if their columns have the same names, types and metadata."""

    _parent: "tuple[Field | None, int]"
    _field_offsets: list[int]

    def __init__(self, children: Iterable["Field"]) -> None:
        offsets = [0]
        for position, child in enumerate(children):
            child._parent = self, position
            offsets.append(offsets[-1] + len(child.field_names()))
        self._parent, self._field_offsets = (None, 0), offsets

    def _children(self) -> list[tuple[str, "Field"]]:
        raise NotImplementedError

    def clone(self, keep_blobs: bool = True) -> Any:
        raise NotImplementedError

    def clone_schema(self) -> Any:
        return self.clone(keep_blobs=False)

    def field_names(self) -> list[str]:
        """The path to each column, with colons between its steps."""
        return [
            name + FIELD_SEPARATOR + rest if rest else name
            for name, child in self._children()
            for rest in child.field_names()
        ]

    def all_scalars(self) -> list["Scalar"]:
        return [scalar for _, child in self._children() for scalar in child.all_scalars()]

    def field_types(self) -> list[np.dtype[Any]]:
        return [scalar.dtype for scalar in self.all_scalars()]

    def field_metadata(self) -> list[Metadata | None]:
        return [scalar.metadata for scalar in self.all_scalars()]

    def field_blobs(self) -> list[Any]:
        return [scalar.get() for scalar in self.all_scalars()]

    def has_blobs(self) -> bool:
        return all(scalar._blob is not None for scalar in self.all_scalars())

    def slice(self) -> slice:
        """Where its columns lie among those of the outermost record."""
        parent, position = self._parent
        start = 0 if parent is None else parent.slice().start + parent._field_offsets[position]
        return slice(start, start + len(self.field_names()))

    def _at(self, path: str) -> Any:
        field: Field | None = self
        for name in path.split(FIELD_SEPARATOR):
            field = None if field is None else dict(field._children()).get(name)
        return field

    def _require(self, path: str) -> Any:
        if (field := self._at(path)) is None:
            raise KeyError(f"the record has no field '{path}'.{nearest(path, self.field_names())}")
        return field

    def _facts(self) -> tuple[Any, ...]:
        return self.field_names(), self.field_types(), self.field_metadata()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Field) and self._facts() == other._facts()

    def __repr__(self) -> str:
        lines = "".join(f"\n{name}={child!r}," for name, child in self._children())
        return f"{type(self).__name__}({textwrap.indent(lines, '  ')})"


def _as_column(value: Any, dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    if dtype.base.kind == "U" and getattr(value, "dtype", None) == np.dtype(object):  # fetched strings are bytes
        value = np.frompyfunc(lambda text: text.decode() if isinstance(text, bytes) else text, 1, 1)(value)
        return np.array(value, str)
    array = np.array(value, dtype.base)
    if isinstance(value, np.ndarray):
        return array
    return np.atleast_1d(array) if array.size else array.reshape(0, *dtype.shape)


class Scalar(Field):
    """One column. `dtype` may hold the shape of a row, as in `(np.float32, (4,))`; None leaves the type open."""

    def __init__(self, dtype: Any = None, blob: Any = None, metadata: Metadata | None = None) -> None:
        super().__init__([])
        self._metadata: Metadata | None = None
        self.set(dtype, blob, metadata)

    def _children(self) -> list[tuple[str, Field]]:
        return []

    def field_names(self) -> list[str]:
        return [""]

    def all_scalars(self) -> list["Scalar"]:
        return [self]

    def field_type(self) -> np.dtype[Any]:
        return self.dtype

    def clone(self, keep_blobs: bool = True) -> "Scalar":
        return Scalar(self.dtype, self._blob if keep_blobs else None, self._metadata)

    def get(self) -> Any:
        if self._blob is None:
            raise AssertionError("this field holds no blob: give the record some, as NewRecord does")
        return self._blob

    __call__ = get

    def id(self) -> int:
        return self.slice().start

    @property
    def metadata(self) -> Metadata | None:
        return self._metadata

    def set_metadata(self, value: Metadata) -> None:
        if not isinstance(value, Metadata):
            raise AssertionError(f"metadata is a Metadata, not {type(value).__name__}")
        if value.categorical_limit is not None and self.dtype.base.kind not in "iu":
            raise AssertionError(f"only a field of integers can have a categorical_limit, not one of {self.dtype}")
        self._metadata = value

    def set_type(self, dtype: Any) -> None:
        self.set(dtype, self._blob)

    def set_value(self, blob: Any, throw_on_type_mismatch: bool = False, unsafe: bool = False) -> None:
        if throw_on_type_mismatch and isinstance(blob, np.ndarray) and blob.dtype.type != self.dtype.base.type:
            raise AssertionError(f"the field holds {self.dtype.base}, but was given {blob.dtype}")
        self.set(self.dtype, blob)

    def set(self, dtype: Any = None, blob: Any = None, metadata: Metadata | None = None, unsafe: bool = False) -> None:
        """`blob` is a BlobReference, or values that take this type and give it the shape of their rows."""
        if isinstance(dtype, tuple) and np.dtype(dtype[0]) == np.dtype(np.void):
            raise TypeError("a field whose type is open cannot have a shape: give its source a type")
        dtype = np.dtype(np.void if dtype is None else dtype)
        if dtype.names:
            raise AssertionError("a Scalar holds one type: use from_dtype for a structured one")
        if isinstance(blob, (str, bytes)):
            raise ValueError(f"{blob!r} could be a name or a value: pass a BlobReference or an array")
        if dtype.base.kind != "V" and blob is not None and not isinstance(blob, BlobReference):
            blob = _as_column(blob, dtype)
            dtype = np.dtype((dtype.base, blob.shape[1:])) if blob.ndim > 1 and dtype.base.itemsize else dtype
        if not (blob is None or isinstance(blob, (BlobReference, np.ndarray))):
            raise AssertionError(f"a field without a type takes a BlobReference or an array, not {type(blob).__name__}")
        self.dtype: np.dtype[Any] = dtype
        self._blob: Any = blob
        if (metadata := metadata or self._metadata) is not None:
            self.set_metadata(metadata)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.dtype!r}, {self._blob!r}, {self._metadata!r})"


def as_field(value: Any, keep_blobs: bool = True) -> Any:
    """A copy of a field, or a Scalar of a type, a blob or an array."""
    if isinstance(value, Field):
        return value.clone(keep_blobs)
    return Scalar(value) if isinstance(value, (type, np.dtype)) else Scalar(blob=value)


def _counts(value: Any, dtype: type) -> Scalar:
    return value.clone() if isinstance(value, Scalar) else Scalar(dtype, value)


class List(Field):
    """Lists of any length: `lengths` has one number for each list, and `items` the rows of them all."""

    def __init__(self, values: Any, lengths_blob: Any = None) -> None:
        self.lengths = _counts(lengths_blob, np.int32)
        self._items = as_field(values)
        super().__init__(child for _, child in self._children())

    def _children(self) -> list[tuple[str, Field]]:
        return [("lengths", self.lengths), ("values", self._items)]

    def clone(self, keep_blobs: bool = True) -> Any:
        lengths, items, *others = (child if keep_blobs else child.clone(False) for _, child in self._children())
        return type(self)(items, lengths, *others)

    def __getattr__(self, item: str) -> Any:
        if not item.startswith("_"):
            if isinstance(self._items, Struct) and item in self._items:
                return self._items[item]
            if item in ("items", "value"):
                return self._items
        raise AttributeError(f"the list has no field '{item}'")

    def __getitem__(self, item: str) -> Any:
        return self._require(item)


class ListWithEvicted(List):
    """A list of ids, with those whose rows of a table are to start afresh."""

    def __init__(self, values: Any, lengths_blob: Any = None, evicted_values: Any = None) -> None:
        self._evicted_values = _counts(evicted_values, np.int64)
        super().__init__(values, lengths_blob)

    def _children(self) -> list[tuple[str, Field]]:
        return [*super()._children(), ("_evicted_values", self._evicted_values)]


class Struct(Field):
    """Named fields, given as pairs and copied. A name such as "a:b" nests, and Structs of one name are merged."""

    fields: dict[str, Any]

    def __init__(self, *fields: tuple[str, Any]) -> None:
        groups: dict[str, list[Any]] = {}
        for pair in fields:
            if not (isinstance(pair, Sequence) and len(pair) == 2 and isinstance(pair[0], str)):
                raise AssertionError(f"a Struct takes pairs of a name and a field, not {pair!r}")
            name, _, rest = pair[0].partition(FIELD_SEPARATOR)
            if name in ("", "lengths"):
                raise AssertionError(f"a Struct's field cannot be named '{name}'")
            groups.setdefault(name, []).append(Struct((rest, pair[1])) if rest else as_field(pair[1]))
        for name, group in groups.items():
            if len(group) > 1 and not all(isinstance(field, Struct) for field in group):
                raise ValueError(f"two fields are named '{name}', and only Structs can be merged")
        self.fields = {name: _merged(group) if len(group) > 1 else group[0] for name, group in groups.items()}
        super().__init__(self.fields.values())

    def get_children(self) -> list[tuple[str, Any]]:
        return list(self.fields.items())

    _children = get_children

    def _at(self, path: str) -> Any:
        return self.fields[path] if path in self.fields else super()._at(path)

    def clone(self, keep_blobs: bool = True) -> Any:
        pairs = self.fields.items()  # the constructor copies them
        return type(self)(*(pairs if keep_blobs else ((name, field.clone(False)) for name, field in pairs)))

    def __len__(self) -> int:
        return len(self.fields)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.fields.values())

    def __contains__(self, item: str) -> bool:
        return self._at(item) is not None

    def __getitem__(self, item: Any) -> Any:
        """A field by its position or its path, or a Struct of several."""
        if isinstance(item, (list, tuple)):
            return Struct(*((list(self.fields)[key] if isinstance(key, int) else key, self[key]) for key in item))
        return self._require(item) if isinstance(item, str) else list(self)[item]

    def get(self, item: str, default_value: Any) -> Any:
        return self.fields.get(item, default_value)

    def __getattr__(self, item: str) -> Any:
        fields = vars(self).get("fields", {})  # there are none while it is unpickled
        if item not in fields:
            raise AttributeError(f"the record has no field '{item}'.{nearest(item, fields)}")
        return fields[item]

    def __setattr__(self, key: str, value: Any) -> None:
        if "fields" in vars(self) and not key.startswith("_"):
            raise TypeError(f"a Struct cannot be changed: make another, as in record + Struct(('{key}', field))")
        super().__setattr__(key, value)

    def __add__(self, other: object) -> "Struct":
        return _merged([self, other]) if isinstance(other, Struct) else NotImplemented

    def __sub__(self, other: object) -> "Struct":
        if not isinstance(other, Struct):
            return NotImplemented
        kept = dict(self.fields)
        for name in filter(self.fields.__contains__, other.fields):
            ours, theirs = kept[name], other.fields[name]
            if type(ours) is not type(theirs):
                raise TypeError(f"cannot take a {type(theirs).__name__} from the {type(ours).__name__} '{name}'")
            if isinstance(ours, Struct) and len(rest := ours - theirs):
                kept[name] = rest
            else:
                del kept[name]
        return Struct(*kept.items())


def _merged(structs: Iterable[Struct]) -> Struct:
    try:
        return Struct(*(pair for struct in structs for pair in struct.get_children()))
    except ValueError as clash:
        raise TypeError(str(clash)) from None  # as in Caffe2
