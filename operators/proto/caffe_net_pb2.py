"""The first Caffe's nets and weights, as far as the translated layers go. Names and numbers are those of Caffe 1.0."""

from typing import Any

from operators.proto._build import define

BlobProto: Any
NetParameter: Any
NetState: Any
LayerParameter: Any

_FILLERS = "{} weight_filler FillerParameter; {} bias_filler FillerParameter"
_SIDES = (
    "9 pad_h uint32; 10 pad_w uint32; {} kernel_h uint32; {} kernel_w uint32; {} stride_h uint32; {} stride_w uint32"
)
_OLD_TRANSFORM = "2 scale float = 1; 3 mean_file string; 5 crop_size uint32; 6 mirror bool"

# The settings of layers: the message, its name and number in `layer`, its number in the older `layers`, its fields.
_SETTINGS = [
    ("Accuracy", "accuracy", 102, 27, "1 top_k uint32 = 1; 2 axis int32 = 1; 3 ignore_label int32"),
    (
        *("BatchNorm", "batch_norm", 139, None),
        "1 use_global_stats bool; 2 moving_average_fraction float = 0.999; 3 eps float = 1e-5",
    ),
    ("Bias", "bias", 141, None, "1 axis int32 = 1; 2 num_axes int32 = 1; 3 filler FillerParameter"),
    ("Clip", "clip", 148, None, "1 min float; 2 max float"),
    ("Concat", "concat", 104, 9, "1 concat_dim uint32 = 1; 2 axis int32 = 1"),
    (
        *("Convolution", "convolution", 106, 10),
        "1 num_output uint32; 2 bias_term bool = true; 3 pad repeated uint32; 4 kernel_size repeated uint32; "
        "5 group uint32 = 1; 6 stride repeated uint32; 15 engine EngineType; 16 axis int32 = 1; "
        f"17 force_nd_im2col bool; 18 dilation repeated uint32; {_FILLERS.format(7, 8)}; "
        + _SIDES.format(11, 12, 13, 14),
    ),
    ("Crop", "crop", 144, None, "1 axis int32 = 2; 2 offset repeated uint32"),
    (
        *("Data", "data", 107, 11),
        "1 source string; 4 batch_size uint32; 7 rand_skip uint32; 8 backend DatabaseType; "
        f"9 force_encoded_color bool; 10 prefetch uint32 = 4; {_OLD_TRANSFORM}",
    ),
    ("Dropout", "dropout", 108, 12, "1 dropout_ratio float = 0.5"),
    (
        *("Eltwise", "eltwise", 110, 24),
        "1 operation EltwiseType = SUM; 2 coeff repeated float; 3 stable_prod_grad bool = true",
    ),
    ("ELU", "elu", 140, None, "1 alpha float = 1"),
    ("Flatten", "flatten", 135, None, "1 axis int32 = 1; 2 end_axis int32 = -1"),
    ("HDF5Data", "hdf5_data", 112, 13, "1 source string; 2 batch_size uint32; 3 shuffle bool"),
    (
        *("ImageData", "image_data", 115, 15),
        "1 source string; 4 batch_size uint32 = 1; 7 rand_skip uint32; 8 shuffle bool; 9 new_height uint32; "
        f"10 new_width uint32; 11 is_color bool = true; 12 root_folder string; {_OLD_TRANSFORM}",
    ),
    (
        *("InnerProduct", "inner_product", 117, 17),
        f"1 num_output uint32; 2 bias_term bool = true; 5 axis int32 = 1; 6 transpose bool; {_FILLERS.format(3, 4)}",
    ),
    ("Input", "input", 143, None, "1 shape repeated BlobShape"),
    ("Loss", "loss", 101, 42, "1 ignore_label int32; 2 normalize bool; 3 normalization NormalizationType = VALID"),
    (
        *("LRN", "lrn", 118, 18),
        "1 local_size uint32 = 5; 2 alpha float = 1; 3 beta float = 0.75; 4 norm_region RegionType; 5 k float = 1; "
        "6 engine EngineType",
    ),
    ("MemoryData", "memory_data", 119, 22, "1 batch_size uint32; 2 channels uint32; 3 height uint32; 4 width uint32"),
    (
        *("Pooling", "pooling", 121, 19),
        "1 pool PoolingParameter.PoolType; 2 kernel_size uint32; 3 stride uint32 = 1; 4 pad uint32; "
        f"11 engine EngineType; 12 global_pooling bool; 13 round_mode RoundingType; {_SIDES.format(5, 6, 7, 8)}",
    ),
    ("Power", "power", 122, 21, "1 power float = 1; 2 scale float = 1; 3 shift float"),
    ("PReLU", "prelu", 131, None, "1 filler FillerParameter; 2 channel_shared bool"),
    ("ReLU", "relu", 123, 30, "1 negative_slope float; 2 engine EngineType"),
    ("Reshape", "reshape", 133, None, "1 shape BlobShape; 2 axis int32; 3 num_axes int32 = -1"),
    # From the fork that came with Fast R-CNN.
    ("ROIPooling", "roi_pooling", 8266711, None, "1 pooled_h uint32; 2 pooled_w uint32; 3 spatial_scale float = 1"),
    (
        *("Scale", "scale", 142, None),
        "1 axis int32 = 1; 2 num_axes int32 = 1; 3 filler FillerParameter; 4 bias_term bool; "
        "5 bias_filler FillerParameter",
    ),
    ("Sigmoid", "sigmoid", 124, 38, "1 engine EngineType"),
    ("Slice", "slice", 126, 31, "1 slice_dim uint32 = 1; 2 slice_point repeated uint32; 3 axis int32 = 1"),
    ("Softmax", "softmax", 125, 39, "1 engine EngineType; 2 axis int32 = 1"),
    ("TanH", "tanh", 127, 37, "1 engine EngineType"),
    (
        *("Transformation", "transform", 100, 36),
        "1 scale float = 1; 2 mirror bool; 3 crop_size uint32; 4 mean_file string; 5 mean_value repeated float; "
        "6 force_color bool; 7 force_gray bool",
    ),
]

_MESSAGES = {
    "BlobShape": "1 dim packed int64",
    "BlobProto": (
        "1 num int32; 2 channels int32; 3 height int32; 4 width int32; 5 data packed float; 6 diff packed float; "
        "7 shape BlobShape; 8 double_data packed double; 9 double_diff packed double"
    ),
    "FillerParameter": (
        "1 type string = constant; 2 value float; 3 min float; 4 max float = 1; 5 mean float; 6 std float = 1; "
        "7 sparse int32 = -1; 8 variance_norm VarianceType"
    ),
    "NetParameter": (
        "1 name string; 2 layers repeated V1LayerParameter; 3 input repeated string; 4 input_dim repeated int32; "
        "5 force_backward bool; 6 state NetState; 7 debug_info bool; 8 input_shape repeated BlobShape; "
        "100 layer repeated LayerParameter"
    ),
    "NetState": "1 phase PhaseType = TEST; 2 level int32; 3 stage repeated string",
    "NetStateRule": (
        "1 phase PhaseType; 2 min_level int32; 3 max_level int32; 4 stage repeated string; 5 not_stage repeated string"
    ),
    "ParamSpec": "1 name string; 2 share_mode SharingType; 3 lr_mult float = 1; 4 decay_mult float = 1",
    "LayerParameter": (
        "1 name string; 2 type string; 3 bottom repeated string; 4 top repeated string; 5 loss_weight repeated float; "
        "6 param repeated ParamSpec; 7 blobs repeated BlobProto; 8 include repeated NetStateRule; "
        "9 exclude repeated NetStateRule; 10 phase PhaseType; 11 propagate_down repeated bool"
    )
    + "".join(f"; {number} {field}_param {name}Parameter" for name, field, number, _, _ in _SETTINGS),
    "V1LayerParameter": (
        "2 bottom repeated string; 3 top repeated string; 4 name string; 5 type V1LayerParameter.LayerType; "
        "6 blobs repeated BlobProto; 7 blobs_lr repeated float; 8 weight_decay repeated float; "
        "32 include repeated NetStateRule; 33 exclude repeated NetStateRule; 35 loss_weight repeated float; "
        "1001 param repeated string; 1002 blob_share_mode repeated SharingType"
    )
    + "".join(f"; {number} {field}_param {name}Parameter" for name, field, _, number, _ in _SETTINGS if number),
    **{f"{name}Parameter": str(fields) for name, *_, fields in _SETTINGS},
}
_ENUMS = {
    "DatabaseType": "LEVELDB=0 LMDB=1",
    "EltwiseType": "PROD=0 SUM=1 MAX=2",
    "EngineType": "DEFAULT=0 CAFFE=1 CUDNN=2",
    "NormalizationType": "FULL=0 VALID=1 BATCH_SIZE=2 NONE=3",
    "PhaseType": "TRAIN=0 TEST=1",
    "PoolingParameter.PoolType": "MAX=0 AVE=1 STOCHASTIC=2",
    "RegionType": "ACROSS_CHANNELS=0 WITHIN_CHANNEL=1",
    "RoundingType": "CEIL=0 FLOOR=1",
    "SharingType": "STRICT=0 PERMISSIVE=1",
    "VarianceType": "FAN_IN=0 FAN_OUT=1 AVERAGE=2",
    "V1LayerParameter.LayerType": (
        "NONE=0 ACCURACY=1 BNLL=2 CONCAT=3 CONVOLUTION=4 DATA=5 DROPOUT=6 EUCLIDEAN_LOSS=7 FLATTEN=8 HDF5_DATA=9 "
        "HDF5_OUTPUT=10 IM2COL=11 IMAGE_DATA=12 INFOGAIN_LOSS=13 INNER_PRODUCT=14 LRN=15 MULTINOMIAL_LOGISTIC_LOSS=16 "
        "POOLING=17 RELU=18 SIGMOID=19 SOFTMAX=20 SOFTMAX_LOSS=21 SPLIT=22 TANH=23 WINDOW_DATA=24 ELTWISE=25 POWER=26 "
        "SIGMOID_CROSS_ENTROPY_LOSS=27 HINGE_LOSS=28 MEMORY_DATA=29 ARGMAX=30 THRESHOLD=31 DUMMY_DATA=32 SLICE=33 "
        "MVN=34 ABSVAL=35 SILENCE=36 CONTRASTIVE_LOSS=37 EXP=38 DECONVOLUTION=39"
    ),
}

define(globals(), "caffe/proto/caffe.proto", _MESSAGES, _ENUMS, package="caffe")
