"""ImageInput: batches of scaled, cropped and normalized images from a database."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from operators import MANY, Array, Context, Floats, Ints, operator
from operators.core.checks import require
from operators.core.gradient import no_gradient
from operators.core.tensor_protos import dtype_of
from operators.proto.caffe2_pb2 import TensorProto
from operators.runtime.handles import ON_HOST
from operators.storage.image_records import Example, ImageDecoder, Labels, resized
from operators.storage.inputs import next_batch, stacked
from operators.storage.reader import DBReader
from operators.storage.records import Record

Random = np.random.Generator

_GREY = np.array([0.114, 0.587, 0.299], np.float32)  # of blue, green and red
# The principal components of ImageNet's colours, a row for each of blue, green and red, and their sizes.
_COMPONENTS = 255 * np.array([[-0.5836, -0.6948, 0.4203], [-0.5808, -0.0045, -0.8140], [-0.5675, 0.7192, 0.4009]])
_SPREADS = np.array([0.2175, 0.0188, 0.0045])
_ATTEMPTS = 10


@dataclass(frozen=True)
class Framing:
    crop: int
    is_test: bool
    scale: int = -1
    minsize: int = -1
    random_scale: Ints = ()
    warp: bool = False
    mirror: bool = False
    scale_jitter_type: int = 0

    def check(self) -> None:
        require(self.crop > 0, f"crop is {self.crop}, but must be positive")
        require((self.scale > 0) != (self.minsize > 0), "give either scale or minsize")
        require(self.scale_jitter_type in (0, 1), f"scale_jitter_type is {self.scale_jitter_type}, but must be 0 or 1")
        ordered = len(self.random_scale) == 2 and self.random_scale[0] <= self.random_scale[1]
        require(ordered or not self.random_scale, "random_scale must hold the least and the greatest size")
        least = min(max(self.scale, self.minsize), self.random_scale[0] if self._has_random_scale() else MANY)
        require(least >= self.crop, f"images would be scaled to {least}, which is less than crop, {self.crop}")

    def _has_random_scale(self) -> bool:
        return bool(self.random_scale) and self.random_scale[0] > 0

    def scales_at_random(self) -> bool:
        return self._has_random_scale() or (self.scale_jitter_type == 1 and not self.is_test)

    def scaled(self, image: Array, side: int | None = None) -> Array:
        """The shorter side becomes `scale`, or at least `minsize`; with `warp`, both do."""
        side = side or max(self.scale, self.minsize)
        sizes = image.shape[:2]
        height, width = (side, side) if self.warp else (size * side // min(sizes) for size in sizes)
        return resized(image, height, width) if self.scale > 0 or height > sizes[0] or width > sizes[1] else image

    def scaled_at_random(self, image: Array, random: Random) -> Array:
        for _ in range(_ATTEMPTS if self.scale_jitter_type == 1 and not self.is_test else 0):
            area, aspect = random.uniform(0.08, 1) * image.shape[0] * image.shape[1], random.uniform(3 / 4, 4 / 3)
            height, width = int(math.sqrt(area / aspect)), int(math.sqrt(area * aspect))
            if 0 < height <= image.shape[0] and 0 < width <= image.shape[1]:
                return resized(_window(image, height, width, random), self.crop, self.crop)
        if not self._has_random_scale():
            return self.scaled(image)
        return self.scaled(image, int(random.integers(self.random_scale[0], self.random_scale[1] + 1)))

    def cropped(self, image: Array, random: Random) -> Array:
        window = _window(image, self.crop, self.crop, None if self.is_test else random)
        return window[:, ::-1] if self.mirror and not self.is_test and random.random() < 0.5 else window


def _window(image: Array, height: int, width: int, random: Random | None) -> Array:
    """In the middle, unless it is placed at random."""
    spare = image.shape[0] - height, image.shape[1] - width
    top, left = (room // 2 if random is None else random.integers(room + 1) for room in spare)
    return image[top : top + height, left : left + width]


@dataclass(frozen=True)
class Colours:
    color_jitter: bool = False
    img_saturation: float = 0.4
    img_brightness: float = 0.4
    img_contrast: float = 0.4
    color_lighting: bool = False
    color_lighting_std: float = 0.1
    mean: float = 0.0
    std: float = 1.0
    mean_per_channel: Floats = ()
    std_per_channel: Floats = ()

    def normalization(self, channels: int) -> tuple[Array, Array]:
        mean = np.array(self.mean_per_channel or [self.mean], np.float32)
        std = np.array(self.std_per_channel or [self.std], np.float32)
        require(
            {mean.size, std.size} <= {1, channels}, f"give one mean and std, or one for each of {channels} channels"
        )
        require(std.all(), "std cannot be 0")
        return mean, 1 / std

    def vary(self, image: Array, random: Random) -> None:
        """Changes a float image in place. Each jitter blends it with its grey form, black, or its mean grey."""
        if self.color_jitter:
            for kind in random.permutation(3):
                extent = (self.img_saturation, self.img_brightness, self.img_contrast)[kind]
                share, grey = 1 + random.uniform(-extent, extent), (image @ _GREY)[..., None]
                image[...] = share * image + (1 - share) * (grey, 0, grey.mean())[kind]
        if self.color_lighting:
            image += _COMPONENTS @ (_SPREADS * random.normal(0, self.color_lighting_std, 3))


@dataclass(frozen=True)
class _Preparation:
    """All that can be done before any random number is drawn."""

    decode: ImageDecoder
    framing: Framing

    def __call__(self, records: list[Record]) -> tuple[list[Array], list[Array]]:
        examples = self.decode(records, self._scaled)
        rest = [stacked(column, records) for column in zip(*([each.label, *each.extras] for each in examples))]
        return [each.image for each in examples], rest

    def _scaled(self, example: Example) -> Example:
        return (
            example if self.framing.scales_at_random() else example._replace(image=self.framing.scaled(example.image))
        )


def _checked(decode: ImageDecoder, outputs: int) -> ImageDecoder:
    require(decode.label_type in tuple(Labels), f"label_type is {decode.label_type}, but must be 0 to {max(Labels)}")
    is_single = decode.label_type in (Labels.SINGLE, Labels.SINGLE_WEIGHTED)
    require(is_single or decode.num_labels > 0, f"label_type={decode.label_type} needs num_labels")
    sizes = decode.output_sizes or (1,) * (outputs - 2)
    require(len(sizes) == outputs - 2, f"there are {len(sizes)} output_sizes for {outputs - 2} further outputs")
    require(not (sizes and decode.use_caffe_datum), "a Datum holds nothing for further outputs")
    return replace(decode, output_sizes=sizes)


@operator("ImageInput", outputs="images labels...", ignores=("no_prefetch",), **ON_HOST)
def image_input(
    reader: object = None,
    *,
    batch_size: int,
    decode: ImageDecoder,
    framing: Framing,
    colours: Colours,
    use_gpu_transform: bool = False,
    output_type: Any = TensorProto.FLOAT,
    db: str = "",
    db_type: str = "",
    context: Context,
) -> tuple[Array, ...]:
    """The next images, as float [N, crop, crop, C] in blue, green, red order, their labels, and further tensors.

    With `use_gpu_transform` the images are [N, C, crop, crop].

    - A record holds an encoded image (JPEG, PNG, BMP, GIF, TIFF, WebP or PPM) or raw uint8 [height, width, channels],
      then a label, any further tensors, and perhaps a box. With `use_caffe_datum` it is a Caffe Datum. Pillow decodes
      it, and applies its EXIF orientation.
    - The `bounding_*` arguments cut it to a box.
    - Its shorter side becomes `scale`, or at least `minsize`; with `warp`, both do. `random_scale` gives a range, and
      `scale_jitter_type=1` draws the area and the aspect.
    - `crop` takes the middle with `is_test`, and otherwise a random square, which `mirror` may flip.
    - In training, `color_jitter` and `color_lighting` vary the colours. `mean` and `std`, or their `_per_channel`
      forms, normalize them.
    - `label_type` is 0 or 4 for a single label, 1 for a list of ids, 2 or 5 for a dense one, and 3 for ids and weights.
    - `output_type` is "float" or "float16".
    """
    require(batch_size > 0, f"batch_size is {batch_size}, but must be positive")
    framing.check()
    channels, dtype = 3 if decode.color else 1, _output_dtype(output_type)
    mean, factor = colours.normalization(channels)
    if not context.inputs:
        require(db, "give it a reader from CreateDB, or the arguments 'db' and 'db_type'")
        reader = context.state["reader"] = context.state.get("reader") or DBReader(db_type, db)
    batch = context.empty((batch_size, framing.crop, framing.crop, channels), np.float32)
    images, rest = next_batch(reader, batch_size, _Preparation(_checked(decode, len(context.outputs)), framing))
    for target, image in zip(batch, images):
        image = framing.scaled_at_random(image, context.random) if framing.scales_at_random() else image
        target[...] = framing.cropped(image, context.random)
        if decode.color and not framing.is_test:
            colours.vary(target, context.random)
    batch -= mean
    batch *= factor
    return (batch.transpose(0, 3, 1, 2) if use_gpu_transform else batch).astype(dtype, copy=False), *rest


def _output_dtype(output_type: Any) -> np.dtype[Any]:
    if isinstance(output_type, bytes):
        name = output_type.decode(errors="replace").upper()
        output_type = dict(TensorProto.DataType.items()).get(name)
    require(output_type in (TensorProto.FLOAT, TensorProto.FLOAT16), "output_type must be float or float16")
    return dtype_of(output_type)


image_input.gradient(no_gradient)
