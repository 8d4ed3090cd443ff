"""ImageInput. The expected values follow from its arguments' meanings: no build of Caffe2 with it was at hand."""

import io

import numpy as np
import pytest
from PIL import Image

import brew
import workspace
from netbuilder import core, model_helper
from operators import NetError
from operators.proto.caffe_pb2 import Datum
from tests.support.files import once, record, write_db

RGB = np.random.default_rng(3).integers(0, 256, (4, 6, 3), np.uint8)
BGR = RGB[..., ::-1]
LABEL = np.int32(7)


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def png(image, **options):
    return np.array([encoded(image, **options)], object)


def read(records, outputs=2, **arguments):
    write_db("db", records)
    once("CreateDB", [], "reader", db="db", db_type="minidb")
    names = [f"output{n}" for n in range(outputs)]
    settings = {"batch_size": 1, "is_test": 1, "minsize": 4, "crop": 4, **arguments}
    once("ImageInput", "reader", names, device_option=core.DeviceOption(0, random_seed=1), **settings)
    return workspace.FetchBlobs(names)


@pytest.mark.parametrize(
    ("saved", "datum"),
    [
        (record(png(RGB), LABEL), 0),
        (record(png(Image.fromarray(RGB).convert("RGBA")), LABEL), 0),
        (record(BGR, LABEL), 0),
        (Datum(data=encoded(RGB), encoded=True, label=7), 1),
        (Datum(channels=3, height=4, width=6, data=BGR.transpose(2, 0, 1).tobytes(), label=7), 1),
    ],
)
def test_each_kind_of_record_gives_the_middle_in_bgr(saved, datum):
    images, labels = read([saved], use_caffe_datum=datum, mean_per_channel=[1.0, 2.0, 3.0], std=2.0)
    np.testing.assert_array_equal(images, np.float32([(BGR[:, 1:5] - [1, 2, 3]) / 2]), strict=True)
    np.testing.assert_array_equal(labels, np.int32([7]), strict=True)


def test_photographs_as_people_save_them():
    grey, exif = RGB[:4, :4, 0], Image.Exif()
    exif[274] = 3  # upside down
    saved = [png(grey), png(grey.astype(np.uint16) * 257), png(grey[::-1, ::-1], exif=exif), grey]
    images, _ = read([record(image, LABEL) for image in saved], batch_size=4, color=0)
    assert images.shape == (4, 4, 4, 1) and (images[..., 0] == grey).all()
    flat = np.full((8, 8, 3), [200, 100, 0], np.uint8)
    images, _ = read([record(np.array([encoded(Image.fromarray(flat).convert("CMYK"), "JPEG")], object), LABEL)])
    np.testing.assert_allclose(images[0, 0, 0], [0, 100, 200], atol=3)


def test_scaling_and_boxes():
    doubled = BGR.repeat(2, 0).repeat(2, 1)
    assert (read([record(doubled, LABEL)], minsize=None, scale=4)[0] == BGR[:, 1:5]).all()
    assert (read([record(doubled, LABEL)])[0] == doubled[2:6, 4:8]).all()  # minsize never shrinks
    assert (read([record(BGR[:, :4].repeat(3, 1), LABEL)], minsize=None, scale=4, warp=1)[0] == BGR[:, :4]).all()
    assert read([record(BGR, LABEL)], minsize=9, crop=8)[0].shape == (1, 8, 8, 3)
    assert (read([record(BGR, LABEL, np.int32([0, 2, 4, 4]))])[0] == BGR[:, 2:]).all()
    box = {"bounding_ymin": 0, "bounding_xmin": 0, "bounding_height": 4, "bounding_width": 4}
    assert (read([record(BGR, LABEL)], **box)[0] == BGR[:, :4]).all()


def test_training_takes_every_crop_and_its_mirror_image():
    images, _ = read([record(BGR, LABEL)], batch_size=60, is_test=0, mirror=1)
    crops = {BGR[:, left : left + 4][:, ::way].tobytes() for left in range(3) for way in (1, -1)}
    assert {image.astype(np.uint8).tobytes() for image in images} == crops


@pytest.mark.parametrize(
    "variation", [{"color_jitter": 1}, {"color_lighting": 1}, {"scale_jitter_type": 1}, {"random_scale": [4, 12]}]
)
def test_variations_repeat_with_a_seed_and_keep_the_average(variation):
    square = [record(BGR[:, :4], LABEL)]
    images, again = (read(square, batch_size=100, is_test=0, **variation)[0] for _ in range(2))
    assert (images == again).all() and len({image.tobytes() for image in images}) > 20
    np.testing.assert_allclose(images.mean((0, 1, 2)), BGR[:, :4].mean((0, 1)), rtol=0.2)


def test_labels_and_further_outputs():
    ids, weights = np.int32([0, 2]), np.float32([0.5, 2])
    assert read([record(BGR, ids)], label_type=1, num_labels=3)[1].tolist() == [[1, 0, 1]]
    assert read([record(BGR, weights)], label_type=2, num_labels=2)[1].tolist() == [[0.5, 2]]
    _, labels, extra = read([record(BGR, ids, weights, ids)], 3, label_type=3, num_labels=3, output_sizes=[2])
    assert (labels.tolist(), extra.tolist()) == ([[0.5, 0, 2]], [[0, 2]])


@pytest.mark.parametrize(
    ("saved", "arguments", "message"),
    [
        (record(np.array([b"text"], object), LABEL), {}, "'db': the record '0000' holds an image that cannot be"),
        (record(np.array([encoded(RGB)[:60]], object), LABEL), {}, "cannot be decoded"),
        (record(BGR.astype("f4"), LABEL), {}, "raw pixels are uint8"),
        (record(BGR, LABEL), {"label_type": 1, "num_labels": 3}, "not one of the 3"),
        (record(BGR, LABEL), {"crop": 5}, "less than crop"),
        (record(BGR, LABEL), {"scale": 4}, "either scale or minsize"),
        (Datum(channels=3, height=1 << 30, width=9, data=b"x"), {"use_caffe_datum": 1}, "has 1 bytes for"),
    ],
)
def test_refusals(saved, arguments, message):
    with pytest.raises(NetError, match=message):
        read([saved], **arguments)


@pytest.mark.parametrize("transform", [{}, {"use_gpu_transform": True, "output_type": "float16"}])
def test_brew_gives_channels_first_and_a_model_to_train(transform):
    write_db("db", [record(BGR, np.int32(1))], "lmdb")
    model = model_helper.ModelHelper("images")
    reader = model.CreateDB("reader", db="db", db_type="lmdb")
    x, label = brew.image_input(model, reader, ["x", "label"], batch_size=2, is_test=1, scale=4, crop=4, **transform)
    scores = brew.fc(model, model.net.HalfToFloat(x) if transform else x, "scores", 48, 2)
    model.AddGradientOperators([model.net.SoftmaxWithLoss([scores, label], 2)[1]])
    workspace.RunNetOnce(model.param_init_net)
    workspace.RunNetOnce(model.net)
    assert (workspace.FetchBlob("x") == BGR[:, 1:5].transpose(2, 0, 1)).all()
    assert workspace.FetchBlob("scores_w_grad").shape == (2, 48)


@pytest.mark.filterwarnings("ignore:Image size")
def test_an_image_over_the_limit_is_not_unpacked(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 20)
    with pytest.raises(NetError, match="it has 6 by 4 pixels, but the limit is 20"):
        read([record(png(RGB), LABEL)])
