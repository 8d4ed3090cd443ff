"""Decodes the records of an image database. Nothing here is random, so it can run ahead of the net."""

import enum
import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from operators import Array, BadInput, Ints
from operators.core.checks import require
from operators.core.files.messages import parse
from operators.proto import caffe_pb2
from operators.proto.caffe2_pb2 import TensorProto
from operators.storage.blob_records import flat_elements, whole_tensor
from operators.storage.inputs import in_record, tensors_in
from operators.storage.records import Record

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # Pillow hands some others to outside programs


class Labels(enum.IntEnum):
    SINGLE = 0
    SPARSE = 1
    DENSE = 2
    WEIGHTED_SPARSE = 3
    SINGLE_WEIGHTED = 4
    EMBEDDING = 5


class Example(NamedTuple):
    image: Array  # uint8: height, width, and one channel or blue, green and red
    label: Array
    extras: list[Array]


def _pillow() -> Any:
    try:
        import PIL.Image
        import PIL.ImageOps
    except ImportError:
        raise BadInput("needs Pillow to be decoded: pip install pillow") from None
    return PIL


def resized(image: Array, height: int, width: int) -> Array:
    if image.shape[:2] == (height, width):
        return image
    images = _pillow().Image
    require(height * width <= (images.MAX_IMAGE_PIXELS or np.inf), f"would be scaled to {height} by {width} pixels")
    method = images.BOX if height <= image.shape[0] and width <= image.shape[1] else images.BILINEAR
    source = images.fromarray(np.ascontiguousarray(image[..., 0] if image.shape[2] == 1 else image))
    return np.asarray(source.resize((width, height), method)).reshape(height, width, -1)


def _decoded(data: bytes, color: bool) -> Array:
    pillow = _pillow()
    try:
        image, most = pillow.Image.open(io.BytesIO(data), formats=_FORMATS), pillow.Image.MAX_IMAGE_PIXELS
        if most and image.width * image.height > most:  # Pillow only warns, up to twice as many
            raise BadInput(f"it has {image.width} by {image.height} pixels, but the limit is {most:,}")
        image = pillow.ImageOps.exif_transpose(image)
        if image.mode.startswith("I"):  # 16 bits of grey, which `convert` would clip
            image = pillow.Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        pixels = np.asarray((image.convert("RGBA") if image.mode == "P" else image).convert("RGB" if color else "L"))
    except Exception as error:  # each of Pillow's decoders fails in its own way
        cause = "an unknown format" if isinstance(error, pillow.UnidentifiedImageError) else error
        raise BadInput(f"holds an image that cannot be decoded: {cause}") from None
    return pixels[..., ::-1] if color else pixels[..., None]


def _with_channels(pixels: Array, color: bool) -> Array:
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    fits = pixels.dtype == np.uint8 and pixels.ndim == 3 and pixels.shape[2] in (1, 3) and pixels.size
    require(fits, f"holds {pixels.dtype}{list(pixels.shape)}, but raw pixels are uint8[height, width, 1 or 3]")
    if pixels.shape[2] == 1:
        return pixels.repeat(3, 2) if color else pixels
    return pixels if color else np.rint(pixels @ [0.114, 0.587, 0.299]).astype(np.uint8)[..., None]


def _numbers(tensor: TensorProto) -> Array:
    """Writers often leave out the shape of a label."""
    require(tensor.data_type != TensorProto.STRING, "holds text where numbers are due")
    return flat_elements(tensor)


@dataclass(frozen=True)
class ImageDecoder:
    """The arguments of ImageInput that say what a record holds."""

    color: bool = True
    use_caffe_datum: bool = False
    label_type: int = Labels.SINGLE
    num_labels: int = 0
    output_sizes: Ints = ()
    bounding_ymin: int = -1
    bounding_xmin: int = -1
    bounding_height: int = -1
    bounding_width: int = -1
    decode_threads: int = 4

    def __call__(self, records: list[Record], finish: Callable[[Example], Example]) -> list[Example]:
        with ThreadPoolExecutor(max(1, min(self.decode_threads, len(records)))) as threads:
            return list(threads.map(lambda record: self._example(record, finish), records))

    def _example(self, record: Record, finish: Callable[[Example], Example]) -> Example:
        try:
            return finish(self._from_datum(record) if self.use_caffe_datum else self._from_tensors(record))
        except BadInput as problem:
            raise in_record(record, problem) from None

    def _from_datum(self, record: Record) -> Example:
        try:
            datum = parse(caffe_pb2.Datum, record.value)
        except BadInput:
            raise BadInput("is damaged, or is not a Datum") from None
        if datum.encoded:
            image = _decoded(datum.data, self.color)
        else:
            shape, found = [datum.channels, datum.height, datum.width], len(datum.data)
            require(min(shape) > 0 and found == shape[0] * shape[1] * shape[2], f"has {found} bytes for {shape} pixels")
            image = _with_channels(np.frombuffer(datum.data, np.uint8).reshape(shape).transpose(1, 2, 0), self.color)
        return Example(self._bounded(image), self._label(np.array([datum.label], np.int32), None), [])

    def _from_tensors(self, record: Record) -> Example:
        tensors, weighted = tensors_in(record), self.label_type == Labels.WEIGHTED_SPARSE
        needed = 2 + weighted + len(self.output_sizes)
        require(len(tensors) >= needed, f"holds {len(tensors)} tensors, but needs {needed}")
        if tensors[0].data_type == TensorProto.STRING:
            require(len(tensors[0].string_data) == 1, "must hold one encoded image")
            image = _decoded(tensors[0].string_data[0], self.color)
        else:
            image = _with_channels(whole_tensor(tensors[0]), self.color)
        label, *rest = map(_numbers, tensors[1 : needed + 1])
        label = self._label(label, rest.pop(0) if weighted else None)
        extras, boxes = rest[: len(self.output_sizes)], rest[len(self.output_sizes) :]
        for extra, size in zip(extras, self.output_sizes):
            require(extra.size == size, f"holds {extra.size} numbers for an output whose size is {size}")
        is_box = boxes and boxes[0].size == 4 and boxes[0].dtype == np.int32
        return Example(self._bounded(image, boxes[0].tolist() if is_box else None), label, extras)

    def _bounded(self, image: Array, box: list[int] | None = None) -> Array:
        """A box that does not lie within the image is ignored."""
        top, left, height, width = box or (
            self.bounding_ymin,
            self.bounding_xmin,
            self.bounding_height,
            self.bounding_width,
        )
        within = 0 <= top < top + height <= image.shape[0] and 0 <= left < left + width <= image.shape[1]
        return image[top : top + height, left : left + width] if within else image

    def _label(self, values: Array, weights: Array | None) -> Array:
        if self.label_type in (Labels.SINGLE, Labels.SINGLE_WEIGHTED):
            require(values.size == 1, f"holds {values.size} labels, but label_type={self.label_type} takes one")
            return values.reshape(())
        if self.label_type in (Labels.DENSE, Labels.EMBEDDING):
            require(values.size == self.num_labels, f"holds {values.size} labels, but num_labels is {self.num_labels}")
            return values
        known = ((values >= 0) & (values < self.num_labels)).all()
        require(known, f"holds a label that is not one of the {self.num_labels} of num_labels")
        require(weights is None or weights.size == values.size, "must hold one weight for each label")
        dense = np.zeros(self.num_labels, values.dtype if weights is None else weights.dtype)
        dense[values.astype(np.int64)] = 1 if weights is None else weights
        return dense
