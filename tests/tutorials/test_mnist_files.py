import gzip
import struct

import mnist_files
import numpy as np
import pytest
from course import BadData

PIXELS = np.arange(3 * 4 * 5, dtype=np.uint8).reshape(3, 4, 5) * 4
LABELS = np.uint8([2, 0, 1])


def idx(array):
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()


def write_set(folder, pixels=PIXELS, labels=LABELS, name="{part}-{kind}-idx{axes}-ubyte", pack=bytes, test="t10k"):
    for part, rows in ("train", slice(None)), (test, slice(None, None, 2)):
        for kind, array in ("images", pixels), ("labels", labels):
            path = folder / name.format(part=part, kind=kind, axes=array.ndim)
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(pack(idx(array[rows])))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("name", "test"),
    [
        ("{part}-{kind}-idx{axes}-ubyte", "t10k"),
        ("{part}-{kind}-idx{axes}-ubyte.gz", "t10k"),
        ("{part}-{kind}.idx{axes}-ubyte", "t10k"),
        ("{part}_{kind}_IDX{axes}_UBYTE.GZ", "T10K"),
        ("{part}-{kind}-idx{axes}-ubyte/{part}-{kind}.idx{axes}-ubyte", "t10k"),
        ("emnist-digits-{part}-{kind}-idx{axes}-ubyte.gz", "test"),
    ],
)
def test_every_spelling_reads_the_same(tmp_path, name, test, pack):
    write_set(tmp_path, name=name, pack=pack, test=test)
    training, held_out = mnist_files.read(tmp_path)
    assert training.data.dtype == np.float32 and training.labels.dtype == np.int32
    np.testing.assert_allclose(training.data[:, 0], PIXELS / 255, rtol=1e-6)
    assert training.labels.tolist() == [2, 0, 1] and held_out.labels.tolist() == [2, 1]


def test_an_unpacked_copy_may_lie_beside_its_archive_but_another_set_may_not(tmp_path):
    write_set(tmp_path)
    write_set(tmp_path, name="{part}-{kind}-idx{axes}-ubyte.gz", pack=gzip.compress)
    assert len(mnist_files.read(tmp_path)[0].labels) == 3
    write_set(tmp_path, name="other-{part}-{kind}-idx{axes}-ubyte")
    with pytest.raises(BadData, match="several data sets"):
        mnist_files.read(tmp_path)


BAD = {
    "cut short: its header promises 60 values, but it holds 59": idx(PIXELS)[:-1],
    "cut short: it has 9 bytes": idx(PIXELS)[:9],
    "cut short: it has 0 bytes": b"",
    "gzip data is damaged or cut short": gzip.compress(idx(PIXELS))[:-12],
    "too large: its header promises 8,000,000,000": gzip.compress(struct.pack(">4B3I", 0, 0, 8, 3, 2000, 2000, 2000)),
    "too long: its header promises 60": gzip.compress(idx(PIXELS) + bytes(1 << 20))[:-8],  # its end is never reached
    "too long": idx(PIXELS) + b"\0",
    "not an MNIST file of images: it starts b'<!DOCTYPE": b"<!DOCTYPE html>",
    "not an MNIST file of images": idx(LABELS),
    "has 2 images, but train-labels-idx1-ubyte has 3 labels": idx(PIXELS[:2]),
    "holds no examples": idx(PIXELS[:0]),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_file_is_named_with_its_fault(tmp_path, message):
    write_set(tmp_path)
    (tmp_path / "train-images-idx3-ubyte").write_bytes(BAD[message])
    with pytest.raises(BadData, match=f"train-images-idx3-ubyte.*{message}"):
        mnist_files.read(tmp_path)


def test_a_missing_file_or_folder_is_named(tmp_path):
    write_set(tmp_path)
    (tmp_path / "t10k-labels-idx1-ubyte").unlink()
    with pytest.raises(BadData, match="no file named like t10k-labels-idx1-ubyte"):
        mnist_files.read(tmp_path)
    with pytest.raises(BadData, match="is not a folder"):
        mnist_files.read(tmp_path / "train-images-idx3-ubyte")
