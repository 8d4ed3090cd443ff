# `python scripts/write_stubs.py` writes this file.
from collections.abc import Iterable
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias, TypedDict

import numpy as np
from typing_extensions import Unpack

from netbuilder.graph.references import BlobLike, BlobReference

_Blobs: TypeAlias = BlobLike | Iterable[BlobLike] | None
_Int: TypeAlias = SupportsIndex | np.bool_ | None
_Float: TypeAlias = SupportsFloat | None
_Str: TypeAlias = BlobLike | None
_Ints: TypeAlias = Iterable[SupportsIndex] | _Int
_Floats: TypeAlias = Iterable[SupportsFloat] | _Float
_Strs: TypeAlias = Iterable[BlobLike] | _Str

class _Common(TypedDict, total=False):
    arg: Any
    control_input: Any
    cudnn_exhaustive_search: Any
    debug_info: Any
    device_option: Any
    enable_tensor_core: Any
    engine: Any
    exhaustive_search: Any
    float16_compute: Any
    name: Any
    order: Any
    random_seed: Any
    use_cudnn: Any
    ws_nbytes_limit: Any

class OperatorMethods:
    def APMeter(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, buffer_size: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Each class's average precision over the last `buffer_size` samples that this operator has seen."
    def Abs(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = |X|, element by element.'
    def AbsGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Abs.'
    def Accumulate(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gamma: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = X + gamma · Y. Y starts from 0 unless it already has the shape and type of X.'
    def AccumulateAuc(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Adds a batch to the counts of non-clicks and clicks in narrow bins of the logit.'
    def AccumulateHistogram(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, lower_bound: _Float = ..., upper_bound: _Float = ..., num_buckets: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Counts in equal buckets, with one more at each end for the rest: of this run, and of all runs so far.'
    def AccumulateLogLoss(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Adds a batch to the sum of the cross-entropies of sigmoid(logit), and to the count of examples.'
    def Accuracy(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, top_k: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The share of samples whose label is among the `top_k` classes with the highest scores.'
    def Acos(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = arccos X, element by element.'
    def AcosGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Acos.'
    def Adadelta(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, decay: _Float = ..., epsilon: _Float = ..., **more: Unpack[_Common]) -> Any:
        'param += lr * grad * sqrt((the moving mean of step² + epsilon) / (that of grad² + epsilon)).'
    def Adagrad(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, epsilon: _Float = ..., weight_decay: _Float = ..., decay: _Float = ..., **more: Unpack[_Common]) -> Any:
        'squares = decay * squares + grad²; param += lr * grad / (sqrt(squares) + epsilon). May output rates and steps.'
    def Adam(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, beta1: _Float = ..., beta2: _Float = ..., epsilon: _Float = ..., **more: Unpack[_Common]) -> Any:
        'param += lr * direction, from bias-corrected moving means of grad and grad². May output the direction.'
    def Add(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A + B, with broadcasting.'
    def AddGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of Add.'
    def AddPadding(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, padding_width: _Int = ..., end_padding_width: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Puts rows of padding, zeros by default, before and after each sequence; and gives the new lengths.'
    def AffineChannel(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, is_learnable: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Scales and shifts each channel. The scale and the bias get gradients only if `is_learnable`.'
    def AffineChannelGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, is_learnable: object = ..., **more: Unpack[_Common]) -> Any:
        'From dY and the scale, the gradient of X; from dY, X and the scale, also those of the scale and the bias.'
    def Alias(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "A second name for X's memory: what is written in place through one name shows through the other."
    def AliasWithName(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, is_backward: object = ..., **more: Unpack[_Common]) -> BlobReference:
        'Alias, with a `name` for exporters to read.'
    def Allgather(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gpu_direct: object = ..., interface: object = ..., mpi_rendezvous: object = ..., status_blob: object = ..., sync: object = ..., transport: object = ..., **more: Unpack[_Common]) -> BlobReference:
        "One vector of all the elements of every rank's tensors, in the order of the ranks. MPIAllgather keeps rows."
    def Allreduce(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gpu_direct: object = ..., interface: object = ..., mpi_rendezvous: object = ..., status_blob: object = ..., sync: object = ..., transport: object = ..., **more: Unpack[_Common]) -> Any:
        "The sum of every rank's tensors. All ranks get the same bits."
    def Alltoall(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'Sends rank r the r-th run of rows, and joins what arrives. Runs are equal, unless `splits` gives their lengths.'
    def AlltoallFromOwners(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, owners: _Ints = ..., like: _Ints = ..., **more: Unpack[_Common]) -> Any:
        'Hands each rank its rows of tensor i, which only the rank `owners[i]` reads.'
    def AlltoallRuns(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'Alltoall for several tensors in one message. Its inputs and outputs are pairs: a tensor, and its splits.'
    def AlltoallToOwners(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, owners: _Ints = ..., **more: Unpack[_Common]) -> Any:
        "Joins every rank's rows of tensor i on the rank `owners[i]`. The other ranks get none of its rows."
    def And(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A and B, with broadcasting.'
    def Append(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The first input with the rows of the second after it. An empty one takes their shape and type.'
    def ArgMax(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., keepdims: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The position of the first largest element along `axis`.'
    def ArgMin(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., keepdims: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The position of the first smallest element along `axis`.'
    def Asin(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = arcsin X, element by element.'
    def AsinGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Asin.'
    def Assert(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, error_msg: _Str = ..., **more: Unpack[_Common]) -> Any:
        'Fails, with `error_msg`, unless every element is true.'
    def AsyncNetBarrier(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cross_device: object = ..., **more: Unpack[_Common]) -> Any:
        'Passes its inputs on, so that whatever reads one output waits for all the inputs.'
    def Atan(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = arctan X, element by element.'
    def AtanGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Atan.'
    def AtomicFetchAdd(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'Adds to an integer while holding a mutex. Gives the sum, and the value before it.'
    def AtomicFetchAdd64(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'Adds to an integer while holding a mutex. Gives the sum, and the value before it.'
    def AtomicIter(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Adds 1 to a counter while holding a mutex, so that threads can share it.'
    def AveragePool(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cudnn_state: object = ..., deterministic: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., count_include_pad: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean of each window. Padding counts as zeros only with `count_include_pad`.'
    def AveragePool1D(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cudnn_state: object = ..., deterministic: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., count_include_pad: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean of each window. Padding counts as zeros only with `count_include_pad`.'
    def AveragePool1DGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cudnn_state: object = ..., deterministic: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., count_include_pad: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Shares each window's gradient equally among its values."
    def AveragePool2D(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cudnn_state: object = ..., deterministic: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., count_include_pad: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean of each window. Padding counts as zeros only with `count_include_pad`.'
    def AveragePool2DGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cudnn_state: object = ..., deterministic: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., count_include_pad: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Shares each window's gradient equally among its values."
    def AveragePool3D(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cudnn_state: object = ..., deterministic: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., count_include_pad: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean of each window. Padding counts as zeros only with `count_include_pad`.'
    def AveragePool3DGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cudnn_state: object = ..., deterministic: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., count_include_pad: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Shares each window's gradient equally among its values."
    def AveragePoolGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cudnn_state: object = ..., deterministic: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., count_include_pad: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Shares each window's gradient equally among its values."
    def AveragedLoss(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean of all elements.'
    def AveragedLossGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of AveragedLoss.'
    def BBoxTransform(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, correct_transform_coords: object = ..., legacy_plus_one: _Int = ..., angle_bound_on: _Int = ..., angle_bound_lo: _Int = ..., angle_bound_hi: _Int = ..., clip_angle_thresh: _Float = ..., weights: _Floats = ..., apply_scale: _Int = ..., rotated: _Int = ..., **more: Unpack[_Common]) -> Any:
        "Moves each box by each class's deltas and clips it to its image. Also counts each image's boxes."
    def BRGNCHWCToPackedInt8BGRAStylizerDeprocess(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Adds the mean back and packs the planes as opaque BGRA bytes.'
    def Barrier(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gpu_direct: object = ..., interface: object = ..., mpi_rendezvous: object = ..., status_blob: object = ..., sync: object = ..., transport: object = ..., timeout_ms: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Waits until every rank has come this far. An output stays empty, and only orders other operators.'
    def BatchBoxCox(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, min_block_size: object = ..., naive: object = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = ((X + shift)^power - 1) / power for each column, or ln(X + shift) where the power is 0.'
    def BatchBucketOneHot(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Each column's bucket among its own boundaries, one-hot. A value equal to several takes the middle bucket."
    def BatchBucketize(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "For the chosen columns, how many of that column's boundaries lie below each value. NaN lies above all."
    def BatchDenseToSparse(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, grad: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Reads each example's row at its indices. With `grad`, all but the last of a repeat read 0."
    def BatchGather(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, match_outer: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Gather along axis 1. With `match_outer`, each sample has its own indices.'
    def BatchGatherGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., match_outer: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Adds each gathered slice's gradient into the place that it came from."
    def BatchMatMul(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, trans_a: _Int = ..., trans_b: _Int = ..., broadcast: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A B over the last two axes, each transposed if asked. With `broadcast=1`, batch axes broadcast.'
    def BatchMatMulGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, trans_a: _Int = ..., trans_b: _Int = ..., broadcast: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of a BatchMatMul that broadcasts. Caffe2 has no such operator.'
    def BatchMoments(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        "Each channel's mean and mean square."
    def BatchMomentsGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of X.'
    def BatchOneHot(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Compares each column with its own run of `values`: 1 where they are equal, in X's type."
    def BatchPermutation(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "X's rows in the order of `indices`."
    def BatchPermutationGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Returns each row to where it came from.'
    def BatchSparseToDense(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, dense_last_dim: _Int = ..., default_value: _Float = ..., grad: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Writes each example's values to its row, at their indices. The last of a repeat wins; with `grad` they add."
    def BatchToSpace(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, block_size: _Int = ..., pad: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Undoes SpaceToBatch: weaves the images together, and crops `pad` from each side.'
    def BernoulliJSD(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The Jensen-Shannon divergence of two coins, from their probabilities.'
    def BernoulliJSDGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of BernoulliJSD.'
    def BitwiseAnd(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A and B, bit by bit, with broadcasting.'
    def BitwiseOr(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A or B, bit by bit, with broadcasting.'
    def BitwiseXor(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A xor B, bit by bit, with broadcasting.'
    def BooleanMask(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'The rows where the mask is true, and their positions.'
    def BooleanMaskGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The given rows where the mask is true, and zeros elsewhere.'
    def BooleanMaskLengths(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "The segments' lengths once the items whose mask is false are dropped."
    def BooleanUnmask(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Merges (mask, values) pairs: each position takes the next value of the first mask that is true there.'
    def BoxWithNMSLimit(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, legacy_plus_one: _Int = ..., score_thresh: _Float = ..., nms: _Float = ..., detections_per_im: _Int = ..., soft_nms_enabled: _Int = ..., soft_nms_method: _Str = ..., soft_nms_sigma: _Float = ..., soft_nms_min_score_thres: _Float = ..., rotated: _Int = ..., cls_agnostic_bbox_reg: _Int = ..., input_boxes_include_bg_cls: _Int = ..., output_classes_include_bg_cls: _Int = ..., **more: Unpack[_Common]) -> Any:
        "NMS within each class, then each image's best: scores, boxes, classes, counts, rows and counts by class."
    def Broadcast(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gpu_direct: object = ..., interface: object = ..., mpi_rendezvous: object = ..., status_blob: object = ..., sync: object = ..., transport: object = ..., root: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The first tensor of rank `root`. Every rank must have a tensor of that shape and type already.'
    def BroadcastBucket(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, root: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The tensors of rank `root`, in one message. The other ranks need not have them, or list them as inputs.'
    def Bucketize(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, boundaries: _Floats = ..., **more: Unpack[_Common]) -> BlobReference:
        'How many of the ascending `boundaries` lie below each value. None lies below NaN.'
    def CTCBeamSearchDecoder(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, beam_width: _Int = ..., num_candidates: _Int = ..., prune_threshold: _Float = ..., **more: Unpack[_Common]) -> Any:
        'Prefix beam search over [steps, sequences, classes] probabilities: lengths, labels and their probabilities.'
    def CTCGreedyDecoder(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, merge_repeated: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The best class at each step of [steps, sequences, classes], without blanks: lengths, and then labels.'
    def Cast(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, to: Any = ..., from_type: Any = ..., **more: Unpack[_Common]) -> BlobReference:
        "X in the type `to`. `from_type` may state X's own type, which Caffe2's gradient needs."
    def CastGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "The gradient in X's type; or in float32 if X holds bools, which cannot be added up."
    def Cbrt(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = ∛X, element by element.'
    def CbrtGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Cbrt.'
    def Ceil(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = ⌈X⌉, element by element.'
    def ChannelBackpropStats(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        "This batch's share of the gradients of SpatialBN's scale and bias."
    def ChannelShuffle(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, kernel: object = ..., group: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Interleaves the channels of `group` groups: the first of each, then the second of each, and so on.'
    def ChannelShuffleGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, kernel: object = ..., group: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Undoes ChannelShuffle.'
    def ChannelStats(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        "Each channel's sum and sum of squares."
    def CheckAtomicBool(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Whether a flag is set.'
    def CheckCounterDone(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Whether a counter has run out.'
    def Checkpoint(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, db: _Str = ..., db_type: _Str = ..., absolute_path: _Int = ..., strip_prefix: _Str = ..., blob_name_overrides: _Strs = ..., chunk_size: _Int = ..., every: _Int = ..., **more: Unpack[_Common]) -> Any:
        'A Save that happens when its first input is a multiple of `every`. A `%d` in `db` stands for that count.'
    def Clip(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, min: _Float = ..., max: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Limits each element to the range from `min` to `max`.'
    def ClipGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, min: _Float = ..., max: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Clip.'
    def ClipTensorByScaling(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, threshold: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'x * threshold / norm if `norm` is above the threshold, and else x. A third input multiplies the threshold.'
    def CloneCommonWorld(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gpu_direct: object = ..., interface: object = ..., mpi_rendezvous: object = ..., status_blob: object = ..., sync: object = ..., transport: object = ..., **more: Unpack[_Common]) -> BlobReference:
        'The same ranks, for collectives that another thread runs at the same time.'
    def CloseBlobsQueue(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'Ends all waiting on a queue. The records in it can still be taken.'
    def Col2Im(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, pad: _Int = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Adds the windows of Im2Col back into an image shaped like the second input.'
    def CollectAndDistributeFpnRpnProposals(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, rpn_min_level: _Int = ..., rpn_max_level: _Int = ..., rpn_post_nms_topN: _Int = ..., legacy_plus_one: _Int = ..., roi_min_level: _Int = ..., roi_max_level: _Int = ..., roi_canonical_level: _Int = ..., roi_canonical_scale: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The output of CollectRpnProposals, followed by those of DistributeFpnProposals.'
    def CollectRpnProposals(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, rpn_min_level: _Int = ..., rpn_max_level: _Int = ..., rpn_post_nms_topN: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "The best proposals of all levels. The inputs are each level's boxes, then each level's scores."
    def CollectTensor(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_to_collect: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Takes vectors and then a tensor for each. The vectors keep a uniform sample of all that they are offered.'
    def ColwiseMax(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The largest element in each column of a batch of matrices.'
    def ColwiseMaxGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ColwiseMax.'
    def Concat(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., add_axis: _Int = ..., sparse_part: _Str = ..., **more: Unpack[_Common]) -> Any:
        'The inputs joined along an axis, and the size that each has on it. `sparse_part` is for the backward pass.'
    def ConcatTensorVector(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Joins the rows of a vector's tensors."
    def Conditional(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Each row from the second input where the condition holds, and from the third where it does not.'
    def ConditionalSetAtomicBool(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'Sets a flag if a condition is true. It never clears the flag.'
    def ConstantFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., extra_shape: _Ints = ..., input_as_shape: _Int = ..., row_range: _Ints = ..., value: Any = ..., dtype: _Int = ..., dtype_of_input: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "`value` everywhere, or a second input's one element. Without `dtype`, an integer `value` makes int64."
    def Conv(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: object = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Slides the filters W over X and adds the bias. With groups, each filter sees one group's channels."
    def Conv1D(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: object = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Slides the filters W over X and adds the bias. With groups, each filter sees one group's channels."
    def Conv1DGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: _Int = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of W, of the bias unless `no_bias`, and of X.'
    def Conv2D(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: object = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Slides the filters W over X and adds the bias. With groups, each filter sees one group's channels."
    def Conv2DGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: _Int = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of W, of the bias unless `no_bias`, and of X.'
    def Conv3D(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: object = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Slides the filters W over X and adds the bias. With groups, each filter sees one group's channels."
    def Conv3DGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: _Int = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of W, of the bias unless `no_bias`, and of X.'
    def ConvGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: _Int = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of W, of the bias unless `no_bias`, and of X.'
    def ConvTranspose(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: object = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., adjs: _Ints = ..., adj: _Int = ..., adj_h: _Int = ..., adj_w: _Int = ..., group: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Each value of X adds a scaled copy of its channel's filters to the output."
    def ConvTransposeGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: _Int = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., adjs: _Ints = ..., adj: _Int = ..., adj_h: _Int = ..., adj_w: _Int = ..., group: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of W, of the bias unless `no_bias`, and of X.'
    def Copy(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "A copy of X, which may be on any device, on the operator's device."
    def CopyCPUToGPU(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "A copy of a host tensor on the operator's GPU."
    def CopyFromCPUInput(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "A copy of the host tensor X, on the operator's device."
    def CopyGPUToCPU(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "A copy of a GPU's tensor on the host."
    def CopyOnDeviceLike(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A copy of X, on the device of the second input.'
    def CopyRowsToTensor(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Overwrites the table's rows at `indices`, all with the one given row."
    def CopyRowsToTensorGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient as it is, so that rows which were reset go on learning.'
    def Cos(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = cos X, element by element.'
    def CosGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Cos.'
    def Cosh(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = cosh X, element by element.'
    def CoshGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Cosh.'
    def CosineEmbeddingCriterion(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, margin: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        '1 - cosine for a pair labelled 1, and max(0, cosine - margin) for any other.'
    def CosineEmbeddingCriterionGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, margin: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of CosineEmbeddingCriterion.'
    def CosineSimilarity(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The cosine of each row of A and the same row of B.'
    def CosineSimilarityGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of CosineSimilarity.'
    def CountDown(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Takes one from a counter, and says whether it had already run out.'
    def CountUp(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Adds one to a counter, and gives its count before that.'
    def CreateAtomicBool(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Makes a flag that threads may share. It starts false.'
    def CreateBlobsQueue(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, enforce_unique_name: object = ..., field_names: object = ..., capacity: _Int = ..., num_blobs: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Makes a queue of up to `capacity` records, each of `num_blobs` blobs.'
    def CreateBlobsQueueDB(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, key_blob_index: _Int = ..., value_blob_index: _Int = ..., timeout_secs: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Makes a queue of serialized records readable as a database.'
    def CreateCommonWorld(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gpu_direct: object = ..., interface: object = ..., mpi_rendezvous: object = ..., status_blob: object = ..., sync: object = ..., transport: object = ..., size: _Int = ..., rank: _Int = ..., timeout_ms: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'All the ranks that mpiexec started. A store handler is not needed, and `size` and `rank` are only checked.'
    def CreateCounter(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, init_count: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Makes a counter that threads may share.'
    def CreateDB(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, db: _Str = ..., db_type: _Str = ..., num_shards: _Int = ..., shard_id: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Opens a database for the operators that read batches, and for Load.'
    def CreateMap(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, key_dtype: _Int = ..., value_dtype: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Makes an empty map.'
    def CreateMutex(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Makes a lock for the atomic operators.'
    def CreateScope(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Makes an empty scope for Do.'
    def CreateTensorVector(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Makes an empty vector of tensors.'
    def CreateTextFileReader(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, filename: _Str = ..., field_types: _Ints = ..., num_passes: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Opens a file of tab-separated fields, whose types are numbers of `core.DataType`.'
    def CrossEntropy(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        '-Σ target · ln X, for each row of probabilities.'
    def CrossEntropyGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of CrossEntropy.'
    def Cube(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = X³, element by element.'
    def CubeGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Cube.'
    def DBExists(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, db_name: _Str = ..., db_type: _Str = ..., absolute_path: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Whether there is a database of that name.'
    def DeformConv(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: object = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., deformable_group: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A convolution that reads X at points moved by (down, across) offsets; points outside X read as zero.'
    def DeformConvGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: _Int = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., deformable_group: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of the offsets, of W, of the bias unless `no_bias`, and of X.'
    def DenseVectorToIdList(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'How many columns of each row are not zero, and which.'
    def DepthConcat(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., add_axis: _Int = ..., sparse_part: _Str = ..., **more: Unpack[_Common]) -> Any:
        'The inputs joined along an axis, and the size that each has on it. `sparse_part` is for the backward pass.'
    def DepthSplit(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, dimensions: object = ..., axis: _Int = ..., add_axis: _Int = ..., split: _Ints = ..., **more: Unpack[_Common]) -> Any:
        'X cut along an axis: into the sizes in `split` or in a second input, or else equally.'
    def DequeueBlobs(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, timeout_secs: _Float = ..., **more: Unpack[_Common]) -> Any:
        "Waits for a queue's oldest record. Fails if the queue is closed and empty, or after a positive timeout."
    def DestroyCommonWorld(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gpu_direct: object = ..., interface: object = ..., mpi_rendezvous: object = ..., status_blob: object = ..., sync: object = ..., transport: object = ..., **more: Unpack[_Common]) -> BlobReference:
        'Closes a world. Its communicators are kept for the next world of that name.'
    def DiagonalFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., extra_shape: _Ints = ..., input_as_shape: _Int = ..., value: Any = ..., dtype: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        '`value` where all indices are equal, and zeros elsewhere.'
    def DistributeFpnProposals(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, legacy_plus_one: _Int = ..., roi_min_level: _Int = ..., roi_max_level: _Int = ..., roi_canonical_level: _Int = ..., roi_canonical_scale: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Shares boxes among the levels by their size. The last output restores their order once they are joined.'
    def Div(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A / B (integers round towards zero), with broadcasting.'
    def DivGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of Div.'
    def Do(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, net: Any = ..., inner_blobs: _Strs = ..., outer_blobs_idx: _Ints = ..., saved_fwd_blobs: _Strs = ..., reuse_workspace: _Int = ..., copy_external_blobs: _Int = ..., constant_blobs: _Strs = ..., **more: Unpack[_Common]) -> Any:
        'Runs a net whose blobs are its own, apart from `inner_blobs`. The last input and output are a scope.'
    def DotProduct(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The dot product of each row of A and the same row of B.'
    def DotProductGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of DotProduct.'
    def DotProductWithPadding(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, pad_value: _Float = ..., replicate: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Dot products of rows that differ in length: the shorter is padded with `pad_value`, or else repeated.'
    def DotProductWithPaddingGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, pad_value: _Float = ..., replicate: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of DotProductWithPadding.'
    def Dropout(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, ratio: _Float = ..., is_test: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Zeroes a random share `ratio` of X and scales up the rest; the mask says what stays. With `is_test`, Y = X.'
    def DropoutGrad(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, ratio: _Float = ..., is_test: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Dropout.'
    def EQ(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A = B, with broadcasting.'
    def ElementwiseLinear(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = X · w + b, with a weight and a bias for each column of X flattened at `axis`.'
    def ElementwiseLinearGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of ElementwiseLinear.'
    def Elu(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'X where it is positive, and alpha (exp X - 1) elsewhere.'
    def EluGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Elu.'
    def EnforceFinite(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'Fails if any element is NaN or infinite.'
    def EnqueueBlobs(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'Waits for room in a queue, and adds a copy of the other inputs. Fails if the queue is closed and full.'
    def EnsureCPUOutput(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A copy of X on the host.'
    def EnsureClipped(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, min: _Float = ..., max: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Holds a parameter, or the rows of it that `indices` names, to [min, max].'
    def EnsureDense(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'X, with a sparse gradient made dense.'
    def Erf(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = erf X, element by element.'
    def ErfGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Erf.'
    def Exp(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = exp X, element by element.'
    def Expand(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "X broadcast against the shape in the second input, where -1 keeps X's size."
    def ExpandDims(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, dims: _Ints = ..., **more: Unpack[_Common]) -> BlobReference:
        'X with axes of size 1 at the positions `dims` of the result.'
    def ExpandGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient summed over the axes along which X was broadcast.'
    def FC(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, freeze_bias: object = ..., axis: _Int = ..., axis_w: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = X Wᵀ + b, with X and W flattened at their axes.'
    def FCGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, freeze_bias: object = ..., axis: _Int = ..., axis_w: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of W, b and, if there is a third output, X.'
    def FCTransposed(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, freeze_bias: object = ..., axis: _Int = ..., axis_w: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = X W + b, with X and W flattened at their axes.'
    def FCTransposedGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, freeze_bias: object = ..., axis: _Int = ..., axis_w: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of W, b and, if there is a third output, X.'
    def FP16MomentumSGDUpdate(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, fp32_update: object = ..., momentum: _Float = ..., nesterov: _Int = ..., weight_decay: _Float = ..., **more: Unpack[_Common]) -> Any:
        'MomentumSGDUpdate with weight decay, computed in at least float32.'
    def FP32MomentumSGDUpdate(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, momentum: _Float = ..., nesterov: _Int = ..., weight_decay: _Float = ..., **more: Unpack[_Common]) -> Any:
        'MomentumSGDUpdate with weight decay, computed in at least float32.'
    def Fail(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, message: _Str = ..., **more: Unpack[_Common]) -> Any:
        'Always fails, with `message`.'
    def FeedBlob(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, value: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Puts a string into a blob.'
    def FileStoreHandlerCreate(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, path: _Str = ..., prefix: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'A handler whose keys are files in the folder `path`.'
    def Find(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, missing_value: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The last position in the first input of each element of the second, or `missing_value`.'
    def FindDuplicateElements(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "The positions of a vector's elements that equal an earlier one."
    def FinishAllreduce(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'Waits for a StartAllreduce, and overwrites the same tensors with their sums.'
    def FinishTraining(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, all_servers: _Ints = ..., servers: _Ints = ..., **more: Unpack[_Common]) -> Any:
        "Waits for the other trainers to finish, lets the servers' nets end, and pulls the outputs' last values."
    def Flatten(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'X as a matrix whose rows run over the axes before `axis`.'
    def FlattenToVec(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'X as a vector.'
    def FlexibleTopK(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'The largest along the last axis and their indices, as flat vectors. Each row has its own k.'
    def FlexibleTopKGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Each gradient at the place of its element, and zeros elsewhere.'
    def Float16ConstantFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., value: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        '`value` everywhere, in float16.'
    def Float16SparseNormalize(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, use_max_norm: _Int = ..., norm: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Scales the rows that `indices` names to the L2 length `norm`; with `use_max_norm`, only the longer ones.'
    def Float16UniformFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., min: _Float = ..., max: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Floats drawn evenly between `min` and `max`, rounded to float16.'
    def FloatToFused2BitRowwiseQuantized(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Quantises each row to 2-bit codes followed by a float16 scale and bias. The engine GREEDY clips a row's extremes where that lowers its error."
    def FloatToFused4BitRowwiseQuantized(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Quantises each row to 4-bit codes followed by a float16 scale and bias. The engine GREEDY clips a row's extremes where that lowers its error."
    def FloatToFused8BitRowwiseQuantized(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Quantises each row to 8-bit codes followed by a float32 scale and bias.'
    def FloatToFused8BitRowwiseQuantizedHalfScaleBias(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Quantises each row to 8-bit codes followed by a float16 scale and bias.'
    def FloatToHalf(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, clip: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'X rounded to float16. With `clip`, what is too large becomes the largest finite value.'
    def FloatToRowwiseQuantized8Bits(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'Quantises each row to 8 bits, with a separate matrix of scales and biases.'
    def Floor(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = ⌊X⌋, element by element.'
    def Free(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'Empties blobs, which releases their memory.'
    def Ftrl(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: _Float = ..., beta: _Float = ..., lambda1: _Float = ..., lambda2: _Float = ..., **more: Unpack[_Common]) -> Any:
        'FTRL-Proximal with L1 and L2 penalties. A fourth input replaces the argument `alpha`.'
    def Fused2BitRowwiseQuantizedToFloat(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Restores float32 rows from 2-bit codes followed by a float16 scale and bias.'
    def Fused2BitRowwiseQuantizedToHalf(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Restores float16 rows from 2-bit codes followed by a float16 scale and bias.'
    def Fused4BitRowwiseQuantizedToFloat(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Restores float32 rows from 4-bit codes followed by a float16 scale and bias.'
    def Fused4BitRowwiseQuantizedToHalf(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Restores float16 rows from 4-bit codes followed by a float16 scale and bias.'
    def Fused8BitRowwiseQuantizedHalfScaleBiasToFloat(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Restores float32 rows from 8-bit codes followed by a float16 scale and bias.'
    def Fused8BitRowwiseQuantizedHalfScaleBiasToHalfFloat(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Restores float32 rows from 8-bit codes followed by a float16 scale and bias.'
    def Fused8BitRowwiseQuantizedToFloat(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Restores float32 rows from 8-bit codes followed by a float32 scale and bias.'
    def Fused8BitRowwiseQuantizedToHalfFloat(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Restores float16 rows from 8-bit codes followed by a float32 scale and bias.'
    def GE(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A ≥ B, with broadcasting.'
    def GFtrl(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: _Float = ..., beta: _Float = ..., lambda1: _Float = ..., lambda2: _Float = ..., **more: Unpack[_Common]) -> Any:
        'Ftrl with a group-lasso penalty, which zeroes all the weights of an input (a column) together.'
    def GRUUnit(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, forget_bias: _Float = ..., drop_states: _Int = ..., sequence_lengths: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The next hidden state, from the last one and the reset, update and output gates.'
    def GRUUnitGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, forget_bias: _Float = ..., drop_states: _Int = ..., sequence_lengths: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of the last hidden state and the gates.'
    def GT(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A > B, with broadcasting.'
    def Gather(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., match_outer: _Int = ..., wrap_indices: _Int = ..., dense_gradient: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The slices of the data at `indices` along `axis`. On axis 0, negative ones wrap and the gradient is sparse.'
    def GatherByKey(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Undoes Partition: puts the shards' rows back in the order of their keys."
    def GatherFused8BitRowwise(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Looks up rows of a fused 8-bit table, and restores them to float32.'
    def GatherPadding(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, padding_width: _Int = ..., end_padding_width: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The sums of all start padding and of all end padding; or, with one output, of both. No padding gives int64 0.'
    def GatherRanges(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'The values of all ranges, one after another, and how many each example has.'
    def GatherRangesToDense(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, lengths: _Ints = ..., min_observation: _Int = ..., max_mismatched_ratio: _Float = ..., max_empty_ratio: _Float = ..., **more: Unpack[_Common]) -> Any:
        'A matrix for each feature, its rows sorted by `key` if there is one. A range of another length gives zeros.'
    def GaussianFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., extra_shape: _Ints = ..., input_as_shape: _Int = ..., row_range: _Ints = ..., mean: _Float = ..., std: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Floats from a normal distribution.'
    def Gelu(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, fast_gelu: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = X Φ(X), where Φ is the normal distribution function, or its tanh approximation with `fast_gelu`.'
    def GeluGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, fast_gelu: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Gelu.'
    def GenerateProposals(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, correct_transform_coords: object = ..., legacy_plus_one: _Int = ..., angle_bound_on: _Int = ..., angle_bound_lo: _Int = ..., angle_bound_hi: _Int = ..., clip_angle_thresh: _Float = ..., spatial_scale: _Float = ..., pre_nms_topN: _Int = ..., post_nms_topN: _Int = ..., nms_thresh: _Float = ..., min_size: _Float = ..., **more: Unpack[_Common]) -> Any:
        'Moves the best anchors by their deltas, clips them, and thins them by NMS. Gives (image, box) rows and scores.'
    def GenerateProposalsCPP(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, correct_transform_coords: object = ..., legacy_plus_one: _Int = ..., angle_bound_on: _Int = ..., angle_bound_lo: _Int = ..., angle_bound_hi: _Int = ..., clip_angle_thresh: _Float = ..., spatial_scale: _Float = ..., pre_nms_topN: _Int = ..., post_nms_topN: _Int = ..., nms_thresh: _Float = ..., min_size: _Float = ..., **more: Unpack[_Common]) -> Any:
        'Moves the best anchors by their deltas, clips them, and thins them by NMS. Gives (image, box) rows and scores.'
    def GetAllBlobNames(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, include_shared: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "The names of the workspace's blobs, with or without those of its parent."
    def GivenTensorBoolFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., extra_shape: _Ints = ..., input_as_shape: _Int = ..., row_range: _Ints = ..., values: Any = ..., dtype: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A tensor of the listed `values`, as bools.'
    def GivenTensorByteStringToUInt8Fill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, dtype: object = ..., shape: _Ints = ..., extra_shape: _Ints = ..., input_as_shape: _Int = ..., values: Any = ..., **more: Unpack[_Common]) -> BlobReference:
        'A uint8 tensor of the bytes of the one string in `values`.'
    def GivenTensorDoubleFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., extra_shape: _Ints = ..., input_as_shape: _Int = ..., row_range: _Ints = ..., values: Any = ..., dtype: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A tensor of the listed `values`, in float64.'
    def GivenTensorFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., extra_shape: _Ints = ..., input_as_shape: _Int = ..., row_range: _Ints = ..., values: Any = ..., dtype: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A tensor of the listed `values`, in float32 unless `dtype` says otherwise.'
    def GivenTensorInt16Fill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., extra_shape: _Ints = ..., input_as_shape: _Int = ..., row_range: _Ints = ..., values: Any = ..., dtype: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A tensor of the listed `values`, in int16.'
    def GivenTensorInt64Fill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., extra_shape: _Ints = ..., input_as_shape: _Int = ..., row_range: _Ints = ..., values: Any = ..., dtype: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A tensor of the listed `values`, in int64.'
    def GivenTensorIntFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., extra_shape: _Ints = ..., input_as_shape: _Int = ..., row_range: _Ints = ..., values: Any = ..., dtype: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A tensor of the listed `values`, in int32.'
    def GivenTensorStringFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., extra_shape: _Ints = ..., input_as_shape: _Int = ..., row_range: _Ints = ..., values: Any = ..., dtype: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A tensor of the listed `values`, which are strings.'
    def Glu(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, dim: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A sigmoid(B), where A and B are the halves of X along the axis `dim`.'
    def GroupNorm(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, is_test: object = ..., num_groups: object = ..., group: _Int = ..., epsilon: _Float = ..., **more: Unpack[_Common]) -> Any:
        "Standardises each of a sample's groups of channels, then scales and shifts. Also gives the means and 1 / std."
    def GroupNormGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, epsilon: object = ..., group: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of X, the scale and the bias.'
    def GroupSpatialSoftmax(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_classes: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'At each pixel, the softmax of each group of `num_classes` channels.'
    def GroupSpatialSoftmaxGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_classes: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of GroupSpatialSoftmax.'
    def HalfFloatToFused8BitRowwiseQuantized(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Quantises each row to 8-bit codes followed by a float32 scale and bias.'
    def HalfFloatToFused8BitRowwiseQuantizedHalfScaleBias(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Quantises each row to 8-bit codes followed by a float16 scale and bias.'
    def HalfToFloat(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A float16 X in float32.'
    def HalfToFused2BitRowwiseQuantized(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Quantises each row to 2-bit codes followed by a float16 scale and bias. The engine GREEDY clips a row's extremes where that lowers its error."
    def HalfToFused4BitRowwiseQuantized(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Quantises each row to 4-bit codes followed by a float16 scale and bias. The engine GREEDY clips a row's extremes where that lowers its error."
    def HardSigmoid(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: _Float = ..., beta: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = alpha · X + beta, limited to the range from 0 to 1.'
    def HardSigmoidGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: _Float = ..., beta: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of HardSigmoid.'
    def HasElements(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Whether any input has an element.'
    def HasScope(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, rewind: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Whether a scope holds a run that no gradient has used. `rewind` first makes all its runs count as unused.'
    def HeatmapMaxKeypoint(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, should_output_softmax: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "The (x, y, score, probability or 0) of each map's peak within its box, refined between pixels."
    def Histogram(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, bin_edges: _Floats = ..., **more: Unpack[_Common]) -> BlobReference:
        "How many of the inputs' values lie from each edge up to, but not at, the next."
    def If(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, then_net: Any = ..., else_net: Any = ..., **more: Unpack[_Common]) -> Any:
        "Runs `then_net` if the first input is true, and otherwise `else_net`, in the operator's own workspace."
    def Im2Col(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, pad: _Int = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Gathers each window's values into the channels of one output position."
    def ImageInput(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, no_prefetch: object = ..., batch_size: _Int = ..., color: _Int = ..., use_caffe_datum: _Int = ..., label_type: _Int = ..., num_labels: _Int = ..., output_sizes: _Ints = ..., bounding_ymin: _Int = ..., bounding_xmin: _Int = ..., bounding_height: _Int = ..., bounding_width: _Int = ..., decode_threads: _Int = ..., crop: _Int = ..., is_test: _Int = ..., scale: _Int = ..., minsize: _Int = ..., random_scale: _Ints = ..., warp: _Int = ..., mirror: _Int = ..., scale_jitter_type: _Int = ..., color_jitter: _Int = ..., img_saturation: _Float = ..., img_brightness: _Float = ..., img_contrast: _Float = ..., color_lighting: _Int = ..., color_lighting_std: _Float = ..., mean: _Float = ..., std: _Float = ..., mean_per_channel: _Floats = ..., std_per_channel: _Floats = ..., use_gpu_transform: _Int = ..., output_type: Any = ..., db: _Str = ..., db_type: _Str = ..., **more: Unpack[_Common]) -> Any:
        'The next images, as float [N, crop, crop, C] in blue, green, red order, their labels, and further tensors.'
    def IndexFreeze(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Stops an index from taking new keys.'
    def IndexGet(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The number of each key. New keys are added, unless the index is frozen: then they give 0.'
    def IndexHash(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, modulo: _Int = ..., seed: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Hashes each id into [0, modulo).'
    def IndexLoad(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, skip_first_entry: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Replaces an index's keys."
    def IndexSize(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "The number of an index's keys, plus one for unknown keys."
    def IndexStore(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "An index's keys, in order."
    def InferenceLSTM(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_layers: _Int = ..., has_biases: _Int = ..., batch_first: _Int = ..., bidirectional: _Int = ..., **more: Unpack[_Common]) -> Any:
        "A stack of LSTMs with weights as `torch.nn.LSTM` lists them. Gives the outputs, and each layer's last states."
    def InstanceNorm(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, is_test: object = ..., epsilon: _Float = ..., **more: Unpack[_Common]) -> Any:
        'GroupNorm with one channel to a group.'
    def InstanceNormGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, epsilon: _Float = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of X, the scale and the bias. Statistics that were not saved are computed again.'
    def Int8Add(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Add of two Int8 tensors of one shape.'
    def Int8AddRelu(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Add and Relu of two Int8 tensors of one shape.'
    def Int8AveragePool(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., count_include_pad: _Int = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'AveragePool of an Int8 tensor. Padding counts, unless the engine is DNNLOWP.'
    def Int8AveragePoolRelu(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., count_include_pad: _Int = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'AveragePool and Relu of an Int8 tensor. Padding counts, unless the engine is DNNLOWP.'
    def Int8ChannelShuffle(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., kernel: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., group: _Int = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'ChannelShuffle of an Int8 tensor.'
    def Int8Concat(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., axis: _Int = ..., add_axis: _Int = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> Any:
        "Concat of Int8 tensors. Without `Y_scale`, all take the first one's."
    def Int8Conv(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., copy_to_32bit_frequency: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., nbits_in_non_outlier: object = ..., no_bias: object = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., dequantize_output: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Conv of Int8 tensors.'
    def Int8ConvRelu(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., copy_to_32bit_frequency: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., nbits_in_non_outlier: object = ..., no_bias: object = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., dequantize_output: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Conv and Relu of Int8 tensors.'
    def Int8ConvTranspose(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., copy_to_32bit_frequency: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., nbits_in_non_outlier: object = ..., no_bias: object = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., adjs: _Ints = ..., adj: _Int = ..., adj_h: _Int = ..., adj_w: _Int = ..., group: _Int = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., dequantize_output: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'ConvTranspose of Int8 tensors, in one group.'
    def Int8Dequantize(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, Y_scale: object = ..., Y_zero_point: object = ..., copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., **more: Unpack[_Common]) -> BlobReference:
        'The float32 values of an Int8 tensor.'
    def Int8FC(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., axis: _Int = ..., axis_w: _Int = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., dequantize_output: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'FC of Int8 tensors.'
    def Int8FCPackWeight(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis_w: object = ..., copy_to_32bit_frequency: object = ..., in_scale: object = ..., nbits_in_non_outlier: object = ..., save_unpacked_weights: object = ..., shared_buffer: object = ..., quantize_channelwise: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Int8FC's weights, from an Int8 tensor or from floats. The bias is not kept: give it to Int8FC."
    def Int8Flatten(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., axis: _Int = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Flatten of an Int8 tensor.'
    def Int8GivenIntTensorFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., values: Any = ..., shape: _Ints = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'An Int8 tensor of the listed int32 `values`, for a bias.'
    def Int8GivenTensorFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., values: Any = ..., shape: _Ints = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'An Int8 tensor whose codes are the bytes of the string `values`.'
    def Int8LeakyRelu(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., alpha: _Float = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'LeakyRelu of an Int8 tensor.'
    def Int8MaxPool(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'MaxPool of an Int8 tensor.'
    def Int8MaxPoolRelu(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'MaxPool and Relu of an Int8 tensor.'
    def Int8Quantize(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'The nearest uint8 codes, which stand for `(code - Y_zero_point) * Y_scale`.'
    def Int8Relu(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Relu of an Int8 tensor.'
    def Int8Reshape(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., shape: _Ints = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> Any:
        'Reshape of an Int8 tensor.'
    def Int8ResizeNearest(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., height_scale: _Float = ..., width_scale: _Float = ..., output_size: _Ints = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'ResizeNearest of an Int8 tensor, by two scales or to an `output_size`.'
    def Int8RoIAlign(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., pooled_h: _Int = ..., pooled_w: _Int = ..., spatial_scale: _Float = ..., sampling_ratio: _Int = ..., aligned: _Int = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'RoIAlign of an Int8 tensor.'
    def Int8Sigmoid(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Sigmoid of an Int8 tensor.'
    def Int8Slice(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., starts: _Ints = ..., ends: _Ints = ..., dim: _Int = ..., start_idx: _Int = ..., end_idx: _Int = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Slice of an Int8 tensor.'
    def Int8Softmax(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., axis: _Int = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Softmax of an Int8 tensor.'
    def Int8Sum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Sum of Int8 tensors.'
    def Int8SumRelu(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Sum and Relu of Int8 tensors.'
    def Int8Transpose(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, copy_to_32bit_frequency: object = ..., nbits_in_non_outlier: object = ..., shared_buffer: object = ..., axes: _Ints = ..., Y_scale: _Float = ..., Y_zero_point: _Int = ..., followed_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Transpose of an Int8 tensor.'
    def IntIndexCreate(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, max_elements: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Makes an index of int32 keys.'
    def IntegralImage(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y[..., i, j] is the sum of X[..., :i, :j], so Y has one more row and one more column.'
    def IntegralImageGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of X.'
    def IsEmpty(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Whether X has no elements.'
    def IsMemberOf(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, dtype: object = ..., value: Any = ..., **more: Unpack[_Common]) -> BlobReference:
        'Whether each element, an integer, a bool or a string, is among those listed in `value`.'
    def IsNaN(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = 1 if X is NaN and 0 if not, as uint8, element by element.'
    def Iter(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Adds 1 to a counter. With no input it counts in its output, from 0.'
    def KeySplit(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, categorical_limit: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Output k lists the positions that hold the key k.'
    def KeyValueToMap(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Makes a map. A repeated key keeps its first value.'
    def L1Distance(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The L1 distance of each row of A and the same row of B.'
    def L1DistanceGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of L1Distance.'
    def LC(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: object = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "A convolution whose weights and bias begin with the output's spatial axes."
    def LC1D(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: object = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "A convolution whose weights and bias begin with the output's spatial axes."
    def LC1DGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: _Int = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of W, of the bias unless `no_bias`, and of X.'
    def LC2D(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: object = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "A convolution whose weights and bias begin with the output's spatial axes."
    def LC2DGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: _Int = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of W, of the bias unless `no_bias`, and of X.'
    def LC3D(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: object = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "A convolution whose weights and bias begin with the output's spatial axes."
    def LC3DGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: _Int = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of W, of the bias unless `no_bias`, and of X.'
    def LCGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, algo: object = ..., convolution_transform_strategy: object = ..., cudnn_state: object = ..., deterministic: object = ..., force_algo: object = ..., force_algo_dgrad: object = ..., force_algo_fwd: object = ..., force_algo_wgrad: object = ..., no_bias: _Int = ..., no_gradient_to_input: object = ..., shared_buffer: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of W, of the bias unless `no_bias`, and of X.'
    def LE(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A ≤ B, with broadcasting.'
    def LRN(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, size: _Int = ..., alpha: _Float = ..., beta: _Float = ..., bias: _Float = ..., **more: Unpack[_Common]) -> Any:
        'X / scale^beta, where the scale is bias + alpha * the mean square over `size` channels. Also gives the scale.'
    def LRNGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, size: _Int = ..., alpha: _Float = ..., beta: _Float = ..., bias: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of X.'
    def LSTMUnit(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, forget_bias: _Float = ..., drop_states: _Int = ..., sequence_lengths: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The next hidden and cell states, from the last ones and the input, forget, output and cell gates.'
    def LSTMUnitGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, forget_bias: _Float = ..., drop_states: _Int = ..., sequence_lengths: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of the last hidden state, the last cell state and the gates.'
    def LT(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A < B, with broadcasting.'
    def LabelCrossEntropy(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        '-ln of the probability that each row of X gives to its label.'
    def LabelCrossEntropyGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of LabelCrossEntropy.'
    def LambdaRankNdcg(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, use_exp_gain: _Int = ..., use_idcg_normalization: _Int = ..., use_ndcg_as_loss: _Int = ..., **more: Unpack[_Common]) -> Any:
        "LambdaRank: each session's loss, and each item's pull, where a pair weighs as much as its swap changes NDCG."
    def LambdaRankNdcgGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, use_exp_gain: object = ..., use_idcg_normalization: object = ..., use_ndcg_as_loss: object = ..., **more: Unpack[_Common]) -> BlobReference:
        "Each item's pull from LambdaRankNdcg, times the gradient of its session's loss."
    def Lars(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, offset: _Float = ..., lr_min: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        "A layer's rate multiplier: trust / (|grad| / |param| + weight_decay + offset), held to [lr_min, lr_max]."
    def LayerNorm(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., epsilon: _Float = ..., elementwise_affine: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Standardises over the axes from `axis` on, and may scale and shift. Also gives the means and the stds.'
    def LayerNormGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, elementwise_affine: object = ..., epsilon: object = ..., axis: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of X and, given the scale, those of the scale and the bias.'
    def LeakyRelu(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'X where it is positive, and alpha · X elsewhere.'
    def LeakyReluGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of LeakyRelu.'
    def LearningRate(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, base_lr: _Float = ..., policy: _Str = ..., **more: Any) -> BlobReference:
        "`base_lr` times what the `policy` gives at the counter's step t. `help()` has each policy's formula."
    def LearningRateAdaption(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, lr_alpha: _Float = ..., normalized_lr_adaption: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'lr - lr_alpha * grad · effective_grad; or, if normalized, lr * (1 - lr_alpha * their cosine).'
    def LengthsGather(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The segments that `indices` names, one after another.'
    def LengthsIndicesInGradientMeanGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row. The last input only says how many there are.'
    def LengthsIndicesInGradientSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row. The last input only says how many there are.'
    def LengthsMax(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The maximum (0 if there are none) of each run of `lengths[i]` rows.'
    def LengthsMaxWithMainInputAndForwardOutputGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Every element that equals its segment's maximum receives that maximum's gradient."
    def LengthsMean(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean of each run of `lengths[i]` rows.'
    def LengthsMeanGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row.'
    def LengthsPad(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, target_length: _Int = ..., padding_value: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Pads every segment at its end to `target_length` rows.'
    def LengthsPartition(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, pack_first_input: _Int = ..., **more: Unpack[_Common]) -> Any:
        "Partition for keys in segments: each shard also gets the segments' lengths in it."
    def LengthsRangeFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The position of each item in its segment: [2, 0, 1] gives [0, 1, 0].'
    def LengthsSplit(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, n_split: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Cuts each length into `n_split` nearly equal ones, the longer first. A second input overrides `n_split`.'
    def LengthsSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum of each run of `lengths[i]` rows.'
    def LengthsSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row.'
    def LengthsTile(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Repeats row i `lengths[i]` times.'
    def LengthsToOffsets(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, include_last_offset: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Where each segment starts.'
    def LengthsToRanges(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A (start, length) pair for each segment.'
    def LengthsToSegmentIds(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The segment of each item: [2, 0, 1] gives [0, 0, 2].'
    def LengthsToShape(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The shape [segments, length] of segments that are all equally long.'
    def LengthsToWeights(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, power: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        "For each item, its segment's length to the power of minus `power`."
    def LengthsTopK(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, k: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The k largest values of each segment and their positions in it. A short segment is padded with 0 and -1.'
    def LengthsTopKGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, k: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Returns each chosen value's gradient to its position."
    def LengthsWeightedSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, grad_on_weights: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The weighted sum of each run of `lengths[i]` rows.'
    def LengthsWeightedSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each summed row.'
    def LengthsWeightedSumWithMainInputGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, grad_on_weights: object = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of the rows and of their weights.'
    def Load(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, db: _Str = ..., dbs: _Strs = ..., db_type: _Str = ..., absolute_path: _Int = ..., add_prefix: _Str = ..., strip_prefix: _Str = ..., load_all: _Int = ..., keep_device: _Int = ..., allow_incomplete: _Int = ..., source_blob_names: _Strs = ..., **more: Unpack[_Common]) -> Any:
        'Reads its outputs, or with `load_all` every blob, from databases. If any of them fails, no blob changes.'
    def Log(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = ln X, element by element.'
    def Logit(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, eps: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = ln(X / (1 - X)), with X first limited to the range from `eps` to 1 - `eps`.'
    def LogitGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, eps: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Logit.'
    def LongIndexCreate(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, max_elements: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Makes an index of int64 keys.'
    def LpNorm(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, p: _Int = ..., average: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum of |X|ᵖ for p = 1 or 2, or its mean if `average` is set. No root is taken.'
    def LpNormGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, p: _Int = ..., average: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of LpNorm.'
    def LpPool(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cudnn_state: object = ..., deterministic: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., p: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'The Lp norm of each window.'
    def LpPoolGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cudnn_state: object = ..., deterministic: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., p: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of X; zero where X is.'
    def MPIAllgather(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gpu_direct: object = ..., interface: object = ..., mpi_rendezvous: object = ..., status_blob: object = ..., sync: object = ..., transport: object = ..., **more: Unpack[_Common]) -> Any:
        "For each tensor, every rank's rows in the order of the ranks. The ranks may have different numbers of rows."
    def MPIAllreduce(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gpu_direct: object = ..., interface: object = ..., mpi_rendezvous: object = ..., status_blob: object = ..., sync: object = ..., transport: object = ..., **more: Unpack[_Common]) -> Any:
        "The sum of every rank's tensors. All ranks get the same bits."
    def MPIBroadcast(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gpu_direct: object = ..., interface: object = ..., mpi_rendezvous: object = ..., status_blob: object = ..., sync: object = ..., transport: object = ..., root: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The first tensor of rank `root`. Every rank must have a tensor of that shape and type already.'
    def MPICreateCommonWorld(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gpu_direct: object = ..., interface: object = ..., mpi_rendezvous: object = ..., status_blob: object = ..., sync: object = ..., transport: object = ..., size: _Int = ..., rank: _Int = ..., timeout_ms: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'All the ranks that mpiexec started. A store handler is not needed, and `size` and `rank` are only checked.'
    def MPIReceiveTensor(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gpu_direct: object = ..., interface: object = ..., mpi_rendezvous: object = ..., status_blob: object = ..., sync: object = ..., transport: object = ..., src: _Int = ..., tag: _Int = ..., raw_buffer: _Int = ..., **more: Unpack[_Common]) -> Any:
        'A tensor, its sender and its tag; -1 takes any. With `raw_buffer`, it must fit the second input.'
    def MPIReduce(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gpu_direct: object = ..., interface: object = ..., mpi_rendezvous: object = ..., status_blob: object = ..., sync: object = ..., transport: object = ..., root: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "The sum of every rank's tensor, on rank `root`. Elsewhere the output stays as it is."
    def MPISendTensor(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gpu_direct: object = ..., interface: object = ..., mpi_rendezvous: object = ..., status_blob: object = ..., sync: object = ..., transport: object = ..., dst: _Int = ..., tag: _Int = ..., raw_buffer: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Sends a tensor, with its shape and type, to rank `dst`. A large one waits for its ReceiveTensor.'
    def MSRAFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., extra_shape: _Ints = ..., input_as_shape: _Int = ..., row_range: _Ints = ..., **more: Unpack[_Common]) -> BlobReference:
        'Normal floats of variance 2 / fan-out, where the fan-out is the size without the second axis.'
    def MakeTwoClass(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Turns each probability p into the pair (1 - p, p), along a new last axis.'
    def MakeTwoClassGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of MakeTwoClass.'
    def MapToKeyValue(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        "A map's keys, in rising order, and their values."
    def MarginRankingCriterion(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, margin: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'max(0, margin - label · (A - B)), where the label is 1 if A should rank higher and -1 if B should.'
    def MarginRankingCriterionGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, margin: _Float = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of MarginRankingCriterion.'
    def MatMul(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, trans_a: _Int = ..., trans_b: _Int = ..., axis_a: _Int = ..., axis_b: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A B, each flattened at its axis and transposed if asked. A third input lends Y its shape.'
    def Max(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The largest of its inputs, element by element.'
    def MaxGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of Max. Inputs that tie each get all of it.'
    def MaxPool(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cudnn_state: object = ..., deterministic: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The largest value in each window.'
    def MaxPool1D(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cudnn_state: object = ..., deterministic: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The largest value in each window.'
    def MaxPool1DGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cudnn_state: object = ..., deterministic: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Every value that equals its window's maximum gets the window's whole gradient."
    def MaxPool2D(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cudnn_state: object = ..., deterministic: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The largest value in each window.'
    def MaxPool2DGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cudnn_state: object = ..., deterministic: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Every value that equals its window's maximum gets the window's whole gradient."
    def MaxPool3D(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cudnn_state: object = ..., deterministic: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The largest value in each window.'
    def MaxPool3DGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cudnn_state: object = ..., deterministic: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Every value that equals its window's maximum gets the window's whole gradient."
    def MaxPoolGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, cudnn_state: object = ..., deterministic: object = ..., kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Every value that equals its window's maximum gets the window's whole gradient."
    def MaxPoolWithIndex(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The largest value in each window, and its first position in the flattened channel.'
    def MaxPoolWithIndexGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Sends each window's gradient to the position that `index` names."
    def Mean(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Averages its inputs.'
    def MeanGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of Mean.'
    def MergeDim(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'X with its first two axes made one.'
    def MergeIdLists(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        "Unites several (lengths, ids) pairs: each example's distinct ids, in rising order."
    def Min(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The smallest of its inputs, element by element.'
    def MinGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of Min. Inputs that tie each get all of it.'
    def Mish(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = X tanh(softplus(X)), element by element.'
    def MishGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Mish.'
    def Mod(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, divisor: _Int = ..., sign_follow_divisor: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The remainder of X / `divisor`, with the sign of X, or of the divisor if `sign_follow_divisor` is set.'
    def Moments(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axes: _Ints = ..., keepdims: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The mean and the variance over `axes`, or over all axes.'
    def MomentsGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axes: _Ints = ..., keepdims: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Moments.'
    def MomentumSGD(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, momentum: _Float = ..., nesterov: _Int = ..., **more: Unpack[_Common]) -> Any:
        'moment = momentum * moment + lr * grad. Outputs the step to subtract from the parameter, and the moment.'
    def MomentumSGDUpdate(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, momentum: _Float = ..., nesterov: _Int = ..., **more: Unpack[_Common]) -> Any:
        'MomentumSGD that also subtracts its step from the parameter.'
    def Mul(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A · B, with broadcasting.'
    def MulGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of Mul.'
    def MultiClassAccuracy(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'For each class, the share of its samples that it wins, and how many samples it has.'
    def NCCLAllGather(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        "The inputs stacked along a new first axis, on each input's GPU."
    def NCCLAllreduce(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        "The sum of the inputs, on each input's GPU."
    def NCCLBroadcast(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, root: _Int = ..., **more: Unpack[_Common]) -> Any:
        "Input `root`, on each input's GPU."
    def NCCLReduce(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, root: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum of the inputs, on the GPU of input `root`.'
    def NCCLReduceScatter(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'Row i of the sum of the inputs, on the GPU of input i.'
    def NCHW2NHWC(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'X with its channels moved from the second axis to the last.'
    def NE(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A ≠ B, with broadcasting.'
    def NHWC2NCHW(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'X with its channels moved from the last axis to the second.'
    def NanCheck(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'X, unless it holds NaN or an infinity. The error also lists the other inputs, and the gradient is checked too.'
    def NegateGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'X, with the sign of its gradient reversed.'
    def Negative(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = -X, element by element.'
    def Normalize(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Scales each vector along `axis` to a Euclidean norm of 1. A vector of zeros stays as it is.'
    def NormalizeGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Normalize.'
    def NormalizeL1(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Scales each vector along `axis` so that its magnitudes sum to 1. A vector of zeros stays as it is.'
    def Not(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = not X, element by element.'
    def NumpyTile(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'X repeated along every axis, as often as the second input says for that axis.'
    def ONNXAcosh(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = arcosh X, element by element.'
    def ONNXAcoshGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ONNXAcosh.'
    def ONNXAsinh(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = arsinh X, element by element.'
    def ONNXAsinhGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ONNXAsinh.'
    def ONNXAtanh(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = artanh X, element by element.'
    def ONNXAtanhGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ONNXAtanh.'
    def ONNXBitCast(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, to: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        "X's bytes, read as the numpy type named `to`. A type of another width changes the size of the last axis."
    def ONNXBitShift(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, left: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "X shifted to the left or the right. A negative or overlong shift leaves only the sign's extension."
    def ONNXBitwiseNot(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = not X, bit by bit, element by element.'
    def ONNXBlocks(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, size: _Int = ..., to_depth: _Int = ..., channels_first: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Moves square blocks of pixels into the channels or out of them. ONNX calls `channels_first` CRD.'
    def ONNXBroadcast(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'Each input in the shape that they all broadcast to.'
    def ONNXCast(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, to: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'X in the numpy type named `to`. It also makes uint32 and uint64, and reads and writes numbers as text.'
    def ONNXCompress(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The slices along `axis` for which the condition, which may be shorter, holds.'
    def ONNXConvInteger(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., pads_first: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Conv of X - x_zero and W - w_zero, exactly, from 8 bits to int32. `pads_first` swaps the two sides' padding."
    def ONNXCumProd(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, exclusive: _Int = ..., reverse: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'As ONNXCumSum, with products.'
    def ONNXCumSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, exclusive: _Int = ..., reverse: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The running sum along an axis, which may run backwards and may leave out each element itself.'
    def ONNXCumSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, exclusive: _Int = ..., reverse: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ONNXCumSum.'
    def ONNXDequantizeLinear(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The float32 values that integer codes stand for.'
    def ONNXDequantizeLinearGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "The gradient of ONNXDequantizeLinear's scale."
    def ONNXDet(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The determinant of each matrix.'
    def ONNXDynamicQuantizeLinear(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'uint8 codes, with the scale and the zero point that cover the range of X and 0.'
    def ONNXEinsum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, equation: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        "Sums of products, in Einstein's notation."
    def ONNXEinsumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, equation: _Str = ..., **more: Unpack[_Common]) -> Any:
        "The gradient of each of ONNXEinsum's inputs."
    def ONNXElementPlaces(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Where in the flat data each element of `indices` points: along `axis` by its value, elsewhere by its place.'
    def ONNXEqual(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = (A = B), for strings too.'
    def ONNXExpm1(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = exp X - 1, element by element.'
    def ONNXExpm1Gradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ONNXExpm1.'
    def ONNXGridSample(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, mode: _Str = ..., padding_mode: _Str = ..., align_corners: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "X interpolated at the grid's points, whose coordinates run from -1 to 1, the last axis's first."
    def ONNXGridSampleGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, mode: _Str = ..., padding_mode: _Str = ..., align_corners: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of ONNXGridSample.'
    def ONNXHardmax(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., flatten: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        '1 for the first of the largest classes, and 0 for the others.'
    def ONNXIsInf(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, detect_negative: _Int = ..., detect_positive: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Whether X is infinite, with one of the wanted signs.'
    def ONNXLog1p(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = ln(1 + X), element by element.'
    def ONNXLog1pGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ONNXLog1p.'
    def ONNXLogSoftmax(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., flatten: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = X - ln Σ exp X.'
    def ONNXLogSoftmaxGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., flatten: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ONNXLogSoftmax.'
    def ONNXMatMul(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A @ B as in numpy: for integers too, and two vectors give a scalar.'
    def ONNXMatMulGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of ONNXMatMul.'
    def ONNXMatMulInteger(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        '(A - a_zero) @ (B - b_zero), exactly, from 8 bits to int32.'
    def ONNXMaxPoolPlaces(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, kernel_shape: _Ints = ..., strides: _Ints = ..., dilations: _Ints = ..., pads: _Ints = ..., auto_pad: _Str = ..., ceil_mode: _Int = ..., column_major: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Where in the flat X the first largest element of each window lies.'
    def ONNXMod(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, fmod: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The remainder of A / B, with the sign of B, or with `fmod` that of A.'
    def ONNXModGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of ONNXMod.'
    def ONNXNarrowFloat(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, mantissa_bits: _Int = ..., least_exponent: _Int = ..., largest: _Float = ..., overflow: _Float = ..., signed_zero: _Int = ..., has_nan: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'X rounded to the nearest number of a narrower format, such as bfloat16, and kept in its own type.'
    def ONNXNonMaxSuppression(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, center_point_box: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Rows of (image, class, box) for the best boxes that do not overlap a better one too much.'
    def ONNXNonZero(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The coordinates of the elements that are not zero, with a row for each axis.'
    def ONNXNumberElements(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        '1, 2, 3, ... in the shape of X. That leaves 0 for padding.'
    def ONNXOneHot(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., wrap: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A new axis that holds the second of `values` at each index, and the first elsewhere.'
    def ONNXPad(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, mode: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'X with a border along the axes, or along all if there are none. Negative padding crops.'
    def ONNXPatchPlaces(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, strides: _Ints = ..., dilations: _Ints = ..., pads: _Ints = ..., **more: Unpack[_Common]) -> Any:
        "For Col2Im: where in the flat, padded images each element of the columns belongs, and those images' shape."
    def ONNXPow(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "X to the power of a tensor of any number type. The result has X's type."
    def ONNXPowGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of ONNXPow.'
    def ONNXPowerOfTwo(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, round_mode: _Str = ..., saturate: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        '|X| rounded to a power of two from 2⁻¹²⁷ to 2¹²⁷: the format float8e8m0.'
    def ONNXPut(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, reduction: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'A copy of the data with updates at some flat places, applied in turn.'
    def ONNXPutGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, reduction: _Str = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of the data and the updates. Updates that tie for an extreme each get all of it.'
    def ONNXQLinearConv(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, kernels: _Ints = ..., kernel: _Int = ..., kernel_h: _Int = ..., kernel_w: _Int = ..., strides: _Ints = ..., stride: _Int = ..., stride_h: _Int = ..., stride_w: _Int = ..., dilations: _Ints = ..., dilation: _Int = ..., dilation_h: _Int = ..., dilation_w: _Int = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., legacy_pad: _Int = ..., global_pooling: _Int = ..., group: _Int = ..., pads_first: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'ONNXConvInteger and an int32 bias, as codes of the last scale and zero point.'
    def ONNXQLinearMatMul(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The product of two tensors of 8-bit codes, as codes of the last scale and zero point.'
    def ONNXQuantizeLinear(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The nearest 8-bit codes, in the type of the zero point.'
    def ONNXReduce(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, kind: _Str = ..., keepdims: _Int = ..., noop_with_empty_axes: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "ONNX's Reduce<kind> over the axes in the second input."
    def ONNXReduceGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, kind: _Str = ..., keepdims: _Int = ..., noop_with_empty_axes: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ONNXReduce.'
    def ONNXReshape(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "X in a new shape, in which 0 keeps X's size even if X is empty."
    def ONNXResize(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, mode: _Str = ..., coordinate_transformation_mode: _Str = ..., nearest_mode: _Str = ..., keep_aspect_ratio_policy: _Str = ..., cubic_coeff_a: _Float = ..., exclude_outside: _Int = ..., extrapolation_value: _Float = ..., antialias: _Int = ..., axes: _Ints = ..., **more: Unpack[_Common]) -> BlobReference:
        'X resampled, by `scales` or to `sizes`: the other of the two is empty.'
    def ONNXResizeGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, mode: _Str = ..., coordinate_transformation_mode: _Str = ..., nearest_mode: _Str = ..., keep_aspect_ratio_policy: _Str = ..., cubic_coeff_a: _Float = ..., exclude_outside: _Int = ..., extrapolation_value: _Float = ..., antialias: _Int = ..., axes: _Ints = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ONNXResize.'
    def ONNXReturnElements(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Adds each gradient to the element of X that has its number.'
    def ONNXReverseOrder(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Integers that fall as X rises. NaN counts as larger than infinity, which no negation could show.'
    def ONNXReverseSequence(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, time_axis: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Reverses the first `lengths` steps of each sequence. Time and the batch are the first two axes.'
    def ONNXRound(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = the whole number nearest to X, or the even one of two, element by element.'
    def ONNXSlice(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'X[start:end:step] along each of the axes. Empty steps are all 1, and empty axes are the first ones.'
    def ONNXSliceGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ONNXSlice.'
    def ONNXSlicePlaces(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, batch_dims: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Where in the flat data the elements of the slices lie, whose coordinates are the rows of `indices`.'
    def ONNXSplit(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., **more: Unpack[_Common]) -> Any:
        'X cut into equal parts along `axis`, of which the last may be smaller.'
    def ONNXSpread(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., block_size: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A value for the whole of the second input, for each index along `axis` or for each block, made to broadcast.'
    def ONNXSqueeze(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'X without the given axes of size 1, or without all such axes.'
    def ONNXSumPool(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, kernel_shape: _Ints = ..., strides: _Ints = ..., dilations: _Ints = ..., pads: _Ints = ..., auto_pad: _Str = ..., ceil_mode: _Int = ..., divide_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum of each window, which may be divided by the number of its inputs, or of its inputs and padding.'
    def ONNXSumPoolGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, kernel_shape: _Ints = ..., strides: _Ints = ..., dilations: _Ints = ..., pads: _Ints = ..., auto_pad: _Str = ..., ceil_mode: _Int = ..., divide_by: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ONNXSumPool.'
    def ONNXTake(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The elements at some places of the flat data.'
    def ONNXTile(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'NumpyTile, with a gradient.'
    def ONNXTrilu(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, upper: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Each matrix's elements from a diagonal upwards or downwards, and zeros elsewhere."
    def ONNXUnique(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., sorted: _Int = ..., **more: Unpack[_Common]) -> Any:
        "The distinct elements or slices, where each first occurs, which one each of X's is, and their counts."
    def ONNXUnsqueeze(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'X with axes of size 1 at the given positions of the result.'
    def ONNXWhere(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A where the condition holds, and B elsewhere.'
    def ONNXWhereGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of ONNXWhere.'
    def ONNXWhile(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, disable_scopes: object = ..., save_scopes: object = ..., body: Any = ..., has_trip_count: _Int = ..., has_cond: _Int = ..., num_loop_carried_deps: _Int = ..., **more: Unpack[_Common]) -> Any:
        "ONNX's Loop: `body` maps (turn, condition, carried values) to (condition, carried values, rows to collect)."
    def OneHot(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A float32 row for each index, as wide as the second input says, with a 1 at that index.'
    def Or(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A or B, with broadcasting.'
    def PRelu(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: object = ..., **more: Unpack[_Common]) -> BlobReference:
        'X where it is positive, and slope · X elsewhere, with one learned slope, or one for each channel.'
    def PReluGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: object = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of PRelu.'
    def PSRoIPool(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, group_size: _Int = ..., output_dim: _Int = ..., spatial_scale: _Float = ..., **more: Unpack[_Common]) -> Any:
        "R-FCN's pooling: the mean of each bin in a channel of its own, 0 if it is empty, and that channel's number."
    def PSRoIPoolGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, group_size: _Int = ..., output_dim: _Int = ..., spatial_scale: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        "Shares each bin's gradient among its pixels."
    def PackRNNSequence(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        '[steps, sequences, ...], padded with zeros.'
    def PackSegments(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, max_length: _Int = ..., pad_minf: _Int = ..., return_presence_mask: _Int = ..., **more: Unpack[_Common]) -> Any:
        '[sequences, steps, ...], padded with 0 or -inf and cut at `max_length`; and a mask of what is not padding.'
    def PackedInt8BGRANHWCToNCHWCStylizerPreprocess(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, noise_std: _Float = ..., noise_size: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Drops alpha, subtracts the mean and adds Gaussian noise, which repeats so that a video does not flicker.'
    def PadEmptySamples(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'Gives each empty sample one row of zeros, in the lengths and in every feature.'
    def PadImage(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, kernel: object = ..., kernels: object = ..., legacy_pad: object = ..., stride: object = ..., strides: object = ..., mode: _Str = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., value: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Pads the height and the width with a constant, a reflection or the edge.'
    def PadImageGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, kernel: object = ..., kernels: object = ..., legacy_pad: object = ..., stride: object = ..., strides: object = ..., value: object = ..., mode: _Str = ..., pads: _Ints = ..., pad: _Int = ..., pad_t: _Int = ..., pad_l: _Int = ..., pad_b: _Int = ..., pad_r: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of X.'
    def PairWiseLoss(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Each session's mean logistic loss over its pairs of items with different labels."
    def PairWiseLossGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of PairWiseLoss.'
    def Partition(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, pack_first_input: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Sends each key and its rows to the shard `key mod shards`. `pack_first_input` divides the keys by `shards`.'
    def PartitionBags(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'Cuts bags of ids into pieces, one for each block that a bag touches. The other inputs are from PartitionIds.'
    def PartitionIds(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, rows: _Int = ..., parts: _Int = ..., part: _Int = ..., wrap_indices: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Sorts ids by the block that holds them, in a table of `rows` rows. The first input is block `part` of `parts`.'
    def Percentile(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Interpolates in each column's ascending (value, percentile) pairs: 0 below them all, and 1 above."
    def PercentileGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Percentile.'
    def Perplexity(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The reciprocal of the geometric mean of the probabilities that a model gave to the right answers.'
    def PiecewiseLinearTransform(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, pieces: object = ..., binary: _Int = ..., bounds: _Floats = ..., slopes: _Floats = ..., intercepts: _Floats = ..., **more: Unpack[_Common]) -> BlobReference:
        'A piecewise linear function of each column. With `binary`, of the last one alone; the first gets 1 minus that.'
    def Pow(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, exponent: _Float = ..., broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        "X to the power of the argument `exponent`, or of a second input of X's shape (or less, with `broadcast=1`)."
    def PowGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of Pow with two inputs. X⁰ does not change with X, nor 0ᴱ with an E of 0 or more.'
    def PrependDim(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, dim_size: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'X with its first axis cut in two, of which the first has size `dim_size`.'
    def Print(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, to_file: _Int = ..., limit: _Int = ..., every_n: _Int = ..., **more: Unpack[_Common]) -> Any:
        "Writes a blob's shape and first values to standard error, or to `<blob>.log` in the root folder."
    def PullParameters(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, servers: _Ints = ..., once: _Int = ..., **more: Unpack[_Common]) -> Any:
        "The servers' blobs of the outputs' names. With `once`, only the first run of a created net asks for them."
    def PullRows(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, tables: _Strs = ..., servers: _Ints = ..., **more: Unpack[_Common]) -> Any:
        "For each tensor of ids, two outputs: the distinct rows of a server's table, and the ids' places among them."
    def PushGradients(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, servers: _Ints = ..., **more: Unpack[_Common]) -> Any:
        "Ends a trainer's step: sends each server its blobs, in one message."
    def Python(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, token: _Str = ..., grad_output_indices: _Ints = ..., grad_input_indices: _Ints = ..., **more: Unpack[_Common]) -> Any:
        'Calls `function(inputs, outputs)`.'
    def PythonGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, token: _Str = ..., **more: Unpack[_Common]) -> Any:
        "Calls the gradient function with the forward inputs, the forward outputs and the outputs' gradients."
    def Quantile(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, quantile: _Float = ..., abs: _Int = ..., tol: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        "A value that the share `quantile` of the inputs' magnitudes (values, without `abs`) do not exceed."
    def RMSNorm(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, epsilon: object = ..., axis: _Int = ..., eps: _Float = ..., **more: Unpack[_Common]) -> Any:
        'Divides by the root mean square over the axes from `axis` on, then scales and shifts. Also gives 1 / rms.'
    def RMSNormGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, eps: object = ..., axis: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of X, the scale and the bias.'
    def Range(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Evenly spaced numbers, from the inputs (stop), (start, stop) or (start, stop, step).'
    def RangeFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., extra_shape: _Ints = ..., input_as_shape: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        '0, 1, 2, ... in row-major order, as float32.'
    def RangeGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of the start and the step. The stop only decides how many numbers there are.'
    def ReceiveTensor(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gpu_direct: object = ..., interface: object = ..., mpi_rendezvous: object = ..., status_blob: object = ..., sync: object = ..., transport: object = ..., src: _Int = ..., tag: _Int = ..., raw_buffer: _Int = ..., **more: Unpack[_Common]) -> Any:
        'A tensor, its sender and its tag; -1 takes any. With `raw_buffer`, it must fit the second input.'
    def Reciprocal(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = 1 / X, element by element.'
    def ReciprocalGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Reciprocal.'
    def RecurrentNetwork(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, enable_rnn_executor: object = ..., rnn_executor_debug: object = ..., step_net: Any = ..., recurrent_states: _Strs = ..., initial_recurrent_state_ids: _Ints = ..., link_internal: _Strs = ..., link_external: _Strs = ..., link_offset: _Ints = ..., link_window: _Ints = ..., alias_src: _Strs = ..., alias_dst: _Strs = ..., alias_offset: _Ints = ..., timestep: _Str = ..., backward_step_net: Any = ..., backward_link_internal: _Strs = ..., backward_link_external: _Strs = ..., backward_link_offset: _Ints = ..., backward_link_window: _Ints = ..., param: _Ints = ..., param_grads: _Strs = ..., withheld: _Ints = ..., unlisted: _Ints = ..., outputs_with_grads: _Ints = ..., recompute_blobs_on_backward: _Strs = ..., **more: Any) -> Any:
        'Runs `step_net` once for each row of the first input, and gives the rows of the states that it carries.'
    def RecurrentNetworkBlobFetcher(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, prefix: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        "Copies each step's blobs to the host, as `<prefix>_<blob><step>`, and gives those names."
    def RecurrentNetworkGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, enable_rnn_executor: object = ..., rnn_executor_debug: object = ..., step_net: Any = ..., recurrent_states: _Strs = ..., initial_recurrent_state_ids: _Ints = ..., link_internal: _Strs = ..., link_external: _Strs = ..., link_offset: _Ints = ..., link_window: _Ints = ..., alias_src: _Strs = ..., alias_dst: _Strs = ..., alias_offset: _Ints = ..., timestep: _Str = ..., backward_step_net: Any = ..., backward_link_internal: _Strs = ..., backward_link_external: _Strs = ..., backward_link_offset: _Ints = ..., backward_link_window: _Ints = ..., param: _Ints = ..., param_grads: _Strs = ..., withheld: _Ints = ..., unlisted: _Ints = ..., outputs_with_grads: _Ints = ..., recompute_blobs_on_backward: _Strs = ..., **more: Any) -> Any:
        'The gradients of the sequence, the parameters and the initial states.'
    def RedisStoreHandlerCreate(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, host: object = ..., port: object = ..., prefix: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'A handler that serves only CreateCommonWorld. It connects to nothing.'
    def Reduce(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gpu_direct: object = ..., interface: object = ..., mpi_rendezvous: object = ..., status_blob: object = ..., sync: object = ..., transport: object = ..., root: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "The sum of every rank's tensor, on rank `root`. Elsewhere the output stays as it is."
    def ReduceBackMax(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_reduce_dim: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The largest element over the last `num_reduce_dim` axes. Lengths, if given, say how many elements each takes.'
    def ReduceBackMaxGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_reduce_dim: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ReduceBackMax.'
    def ReduceBackMean(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_reduce_dim: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean over the last `num_reduce_dim` axes. Lengths, if given, say how many elements each takes.'
    def ReduceBackMeanGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_reduce_dim: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ReduceBackMean.'
    def ReduceBackSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_reduce_dim: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum over the last `num_reduce_dim` axes. Lengths, if given, say how many elements each takes.'
    def ReduceBackSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_reduce_dim: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ReduceBackSum.'
    def ReduceFrontMax(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_reduce_dim: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The largest element over the first `num_reduce_dim` axes. Lengths, if given, say how many elements each takes.'
    def ReduceFrontMaxGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_reduce_dim: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ReduceFrontMax.'
    def ReduceFrontMean(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_reduce_dim: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean over the first `num_reduce_dim` axes. Lengths, if given, say how many elements each takes.'
    def ReduceFrontMeanGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_reduce_dim: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ReduceFrontMean.'
    def ReduceFrontSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_reduce_dim: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum over the first `num_reduce_dim` axes. Lengths, if given, say how many elements each takes.'
    def ReduceFrontSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_reduce_dim: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ReduceFrontSum.'
    def ReduceFrontWeightedSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_reduce_dim: _Int = ..., grad_on_weights: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The weighted sum over the first `num_reduce_dim` axes. With `grad_on_weights`, the weights have a gradient.'
    def ReduceFrontWeightedSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "The gradient of ReduceFrontWeightedSum's data, which has the given shape."
    def ReduceL1(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axes: _Ints = ..., keepdims: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum of magnitudes over `axes`, or over all axes.'
    def ReduceL1Gradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axes: _Ints = ..., keepdims: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ReduceL1.'
    def ReduceL2(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axes: _Ints = ..., keepdims: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The Euclidean norm over `axes`, or over all axes.'
    def ReduceL2Gradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axes: _Ints = ..., keepdims: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ReduceL2.'
    def ReduceMax(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axes: _Ints = ..., keepdims: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The largest element over `axes`, or over all axes.'
    def ReduceMaxGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axes: _Ints = ..., keepdims: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ReduceMax.'
    def ReduceMean(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axes: _Ints = ..., keepdims: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean over `axes`, or over all axes.'
    def ReduceMeanGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axes: _Ints = ..., keepdims: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ReduceMean.'
    def ReduceMin(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axes: _Ints = ..., keepdims: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The smallest element over `axes`, or over all axes.'
    def ReduceMinGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axes: _Ints = ..., keepdims: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ReduceMin.'
    def ReduceScatter(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gpu_direct: object = ..., interface: object = ..., mpi_rendezvous: object = ..., status_blob: object = ..., sync: object = ..., transport: object = ..., **more: Unpack[_Common]) -> Any:
        "This rank's share of the sum's rows."
    def ReduceSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axes: _Ints = ..., keepdims: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum over `axes`, or over all axes.'
    def ReduceSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axes: _Ints = ..., keepdims: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ReduceSum.'
    def ReduceTailSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum over all axes but the first.'
    def Relu(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = max(X, 0), element by element.'
    def ReluGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Relu.'
    def ReluN(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, n: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = min(max(X, 0), n).'
    def ReluNGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, n: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ReluN.'
    def RemoveDataBlocks(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The data without the rows at `indices`, which may repeat.'
    def RemovePadding(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, padding_width: _Int = ..., end_padding_width: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Drops the padding around each sequence, and gives the new lengths.'
    def ReplaceNaN(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, value: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Puts `value` wherever X is NaN.'
    def ResetCounter(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, init_count: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Sets a counter, and gives its count before that.'
    def Reshape(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., **more: Unpack[_Common]) -> Any:
        "X in a new shape, and its old one. A size of 0 keeps X's, and -1 takes what is left."
    def ResizeLike(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'X in the shape of the second input.'
    def ResizeNearest(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, height_scale: _Float = ..., width_scale: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Scales the height and the width, by the arguments or a second input: each output repeats one input.'
    def ResizeNearest3D(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, temporal_scale: _Float = ..., height_scale: _Float = ..., width_scale: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        "Scales a video's length, height and width: each output repeats one input."
    def ResizeNearest3DGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, temporal_scale: _Float = ..., height_scale: _Float = ..., width_scale: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of X.'
    def ResizeNearestGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, height_scale: _Float = ..., width_scale: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of X.'
    def RetrieveCount(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "A counter's count."
    def ReversePackedSegs(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Reverses each sequence of [steps, sequences, ...], and leaves its padding in place.'
    def RmsProp(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, decay: _Float = ..., momentum: _Float = ..., epsilon: _Float = ..., **more: Unpack[_Common]) -> Any:
        'moment = momentum * moment + lr * grad / sqrt(epsilon + the moving mean of grad²), which is also the step.'
    def RoIAlign(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, pooled_h: _Int = ..., pooled_w: _Int = ..., spatial_scale: _Float = ..., sampling_ratio: _Int = ..., aligned: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean of bilinear samples in each bin of each region (image, x1, y1, x2, y2).'
    def RoIAlignGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, pooled_h: _Int = ..., pooled_w: _Int = ..., spatial_scale: _Float = ..., sampling_ratio: _Int = ..., aligned: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of X.'
    def RoIAlignRotated(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, pooled_h: _Int = ..., pooled_w: _Int = ..., spatial_scale: _Float = ..., sampling_ratio: _Int = ..., aligned: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean of bilinear samples in each bin of each region (image, centre x, centre y, width, height, degrees).'
    def RoIAlignRotatedGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, pooled_h: _Int = ..., pooled_w: _Int = ..., spatial_scale: _Float = ..., sampling_ratio: _Int = ..., aligned: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of X.'
    def RoIPool(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, is_test: object = ..., pooled_h: _Int = ..., pooled_w: _Int = ..., spatial_scale: _Float = ..., **more: Unpack[_Common]) -> Any:
        'The largest value in each bin of each region (image, x1, y1, x2, y2), and its position; 0 and -1 if empty.'
    def RoIPoolF(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, sampling_ratio: object = ..., pooled_h: _Int = ..., pooled_w: _Int = ..., spatial_scale: _Float = ..., **more: Unpack[_Common]) -> Any:
        'The largest value in each bin of each region (image, x1, y1, x2, y2), and its position; 0 and -1 if empty.'
    def RoIPoolFGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, sampling_ratio: object = ..., pooled_h: _Int = ..., pooled_w: _Int = ..., spatial_scale: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        "Sends each bin's gradient to the position of its maximum."
    def RoIPoolGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, is_test: object = ..., pooled_h: _Int = ..., pooled_w: _Int = ..., spatial_scale: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        "Sends each bin's gradient to the position of its maximum."
    def RowMul(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Multiplies each row by its own factor.'
    def RowWiseCounter(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, counter_halflife: _Int = ..., **more: Unpack[_Common]) -> Any:
        'How often each row has been named, with old sightings halving every `counter_halflife` steps.'
    def RowWiseSparseAdagrad(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, epsilon: _Float = ..., weight_decay: _Float = ..., decay: _Float = ..., **more: Unpack[_Common]) -> Any:
        'SparseAdagrad with one number of state for each row: the sum of its mean squares.'
    def RowWiseSparseAdagradFusedWithSparseLengthsMeanGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, round_option: object = ..., epsilon: _Float = ..., weight_decay: _Float = ..., **more: Unpack[_Common]) -> Any:
        'RowWiseSparseAdagrad from the gradient of the output of SparseLengthsMean.'
    def RowWiseSparseAdagradFusedWithSparseLengthsMeanGradientApprox(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, round_option: object = ..., epsilon: _Float = ..., weight_decay: _Float = ..., **more: Unpack[_Common]) -> Any:
        'RowWiseSparseAdagrad from the gradient of the output of SparseLengthsMean.'
    def RowWiseSparseAdagradFusedWithSparseLengthsSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, round_option: object = ..., epsilon: _Float = ..., weight_decay: _Float = ..., **more: Unpack[_Common]) -> Any:
        'RowWiseSparseAdagrad from the gradient of the output of SparseLengthsSum.'
    def RowWiseSparseAdagradFusedWithSparseLengthsSumGradientApprox(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, round_option: object = ..., epsilon: _Float = ..., weight_decay: _Float = ..., **more: Unpack[_Common]) -> Any:
        'RowWiseSparseAdagrad from the gradient of the output of SparseLengthsSum.'
    def RowWiseSparseAdagradFusedWithSparseLengthsWeightedSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, epsilon: _Float = ..., weight_decay: _Float = ..., **more: Unpack[_Common]) -> Any:
        "Sparse Adagrad through SparseLengthsWeightedSum with positional weights: each segment's k-th id has `weights[k]`. The weights' gradient comes from the rows before the update."
    def RowWiseSparseAdagradFusedWithSparseLengthsWeightedSumGradientApprox(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, epsilon: _Float = ..., weight_decay: _Float = ..., **more: Unpack[_Common]) -> Any:
        "Sparse Adagrad through SparseLengthsWeightedSum with positional weights: each segment's k-th id has `weights[k]`. The weights' gradient comes from rows that earlier ids may have updated."
    def RowWiseSparseAdam(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, beta1: _Float = ..., beta2: _Float = ..., epsilon: _Float = ..., enableRAdam: _Int = ..., **more: Unpack[_Common]) -> Any:
        'SparseAdam with one second moment for each row.'
    def Rowwise8BitQuantizedToFloat(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Restores float32 rows from 8-bit codes and a matrix of scales and biases.'
    def RowwiseMax(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The largest element in each row of a batch of matrices.'
    def RowwiseMaxGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of RowwiseMax.'
    def Rsqrt(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = 1 / √X, element by element.'
    def RsqrtGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Rsqrt.'
    def SafeDequeueBlobs(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_records: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Takes up to `num_records` records and joins their rows. The last output says if the queue is closed and empty.'
    def SafeEnqueueBlobs(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'As EnqueueBlobs, but the last output says whether the queue was closed and full.'
    def SampleAs(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The rows of X whose label is above 0.'
    def SampleAsGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of X.'
    def Save(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, db: _Str = ..., db_type: _Str = ..., absolute_path: _Int = ..., strip_prefix: _Str = ..., blob_name_overrides: _Strs = ..., chunk_size: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Writes blobs to a database, atomically.'
    def Scale(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, scale: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = scale · X.'
    def Scatter(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The data with each update written at its own position, but at its index along `axis`. The last one wins.'
    def ScatterAssign(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Overwrites the table's rows at `indices`. Of a repeated index, the last one wins."
    def ScatterWeightedSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Scales the table's rows at `indices`, then adds to them each further tensor of rows times its weight."
    def SegmentIdsToLengths(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'How often each of the sorted ids occurs. A second input has a row for each segment, and so gives their number.'
    def SegmentIdsToRanges(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A (start, length) pair for each segment of the sorted ids. Those past the last id get (0, 0).'
    def SegmentOneHot(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A row for each example, with ones at its indices.'
    def SelectSmoothL1Loss(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, beta: _Float = ..., scale: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Σ smooth L1 of the four channels from each location (image, channel, y, x), over max(normalizer, 1).'
    def SelectSmoothL1LossGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, beta: _Float = ..., scale: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of SelectSmoothL1Loss.'
    def Selu(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: _Float = ..., scale: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        "Y = scale · Elu(X), with defaults that keep a layer's mean and variance."
    def SeluGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: _Float = ..., scale: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Selu.'
    def SendTensor(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, gpu_direct: object = ..., interface: object = ..., mpi_rendezvous: object = ..., status_blob: object = ..., sync: object = ..., transport: object = ..., dst: _Int = ..., tag: _Int = ..., raw_buffer: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Sends a tensor, with its shape and type, to rank `dst`. A large one waits for its ReceiveTensor.'
    def SequenceMask(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, mode: _Str = ..., axis: _Int = ..., batch: _Int = ..., repeat_from_axis: _Int = ..., radius: _Int = ..., fill_val: _Float = ..., grad: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Fills what lies past each row's length, outside a window round its centre, or in a triangle."
    def ServeParameters(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, update_net: Any = ..., trainers: _Int = ..., synchronous: _Int = ..., summed: _Strs = ..., joined: _Strs = ..., averaged: _Strs = ..., **more: Unpack[_Common]) -> Any:
        'Serves the first `trainers` ranks until all have finished.'
    def Shape(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axes: _Ints = ..., **more: Unpack[_Common]) -> BlobReference:
        "X's sizes as int64: all of them, or those of `axes`."
    def Sigmoid(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = 1 / (1 + exp(-X)), element by element.'
    def SigmoidCrossEntropyLoss(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, scale: _Float = ..., normalize: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean cross-entropy of sigmoid(X) with labels of 0 and 1, or its sum without `normalize`. -1 is left out.'
    def SigmoidCrossEntropyLossGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, scale: _Float = ..., normalize: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of SigmoidCrossEntropyLoss.'
    def SigmoidCrossEntropyWithLogits(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, log_D_trick: _Int = ..., unjoined_lr_loss: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The cross-entropy of sigmoid(logits) with the targets, averaged over the last axis.'
    def SigmoidCrossEntropyWithLogitsGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, log_D_trick: _Int = ..., unjoined_lr_loss: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of SigmoidCrossEntropyWithLogits.'
    def SigmoidFocalLoss(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: _Float = ..., gamma: _Float = ..., scale: _Float = ..., num_classes: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The focal loss of a logit for each class, over max(normalizer, 1). Label 0 is no class, and -1 is left out.'
    def SigmoidFocalLossGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: _Float = ..., gamma: _Float = ..., scale: _Float = ..., num_classes: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of SigmoidFocalLoss.'
    def SigmoidGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Sigmoid.'
    def Sign(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = -1, 0 or 1 as X is negative, zero or positive, element by element.'
    def Sin(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = sin X, element by element.'
    def SinGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Sin.'
    def Sinh(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = sinh X, element by element.'
    def SinhGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Sinh.'
    def SinusoidPositionEncoding(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, embedding_size: _Int = ..., alpha: _Float = ..., amplitude: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'amplitude · sin(position / alpha^(i / embedding_size)) for even i, and the cosine for odd i.'
    def Size(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "The number of X's elements."
    def Slice(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, starts: _Ints = ..., ends: _Ints = ..., **more: Unpack[_Common]) -> BlobReference:
        'X from `starts` up to `ends`, which may be inputs. -1 is the very end, so -2 leaves out the last element.'
    def SliceGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, starts: _Ints = ..., ends: _Ints = ..., **more: Unpack[_Common]) -> BlobReference:
        "Zeros in the shape of X, with the last input in the slice's place."
    def SmoothL1Loss(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, beta: _Float = ..., scale: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Σ outside · smooth L1(inside · (X - targets)), times `scale`, over the number of samples.'
    def SmoothL1LossGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, beta: _Float = ..., scale: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of SmoothL1Loss.'
    def Snapshot(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, db: _Str = ..., db_type: _Str = ..., absolute_path: _Int = ..., strip_prefix: _Str = ..., blob_name_overrides: _Strs = ..., chunk_size: _Int = ..., every: _Int = ..., **more: Unpack[_Common]) -> Any:
        'A Save that happens when its first input is a multiple of `every`. A `%d` in `db` stands for that count.'
    def Softmax(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = exp X / Σ exp X, where the sum runs over `axis` and all later axes.'
    def SoftmaxFocalLoss(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: _Float = ..., gamma: _Float = ..., scale: _Float = ..., num_classes: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The focal loss of GroupSpatialSoftmax(X), over max(normalizer, 1), and that softmax. Label -1 is left out.'
    def SoftmaxFocalLossGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: _Float = ..., gamma: _Float = ..., scale: _Float = ..., num_classes: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of SoftmaxFocalLoss, from its inputs, its probabilities and the gradient of its loss.'
    def SoftmaxGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Softmax.'
    def SoftmaxWithLoss(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, only_loss: object = ..., axis: _Int = ..., scale: _Float = ..., label_prob: _Int = ..., average_by_batch_size: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Softmax, and its weighted mean cross-entropy with class numbers (or distributions, with `label_prob`).'
    def SoftmaxWithLossGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, only_loss: object = ..., axis: _Int = ..., scale: _Float = ..., label_prob: _Int = ..., average_by_batch_size: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of SoftmaxWithLoss, from its inputs, its probabilities and the gradient of its loss.'
    def Softplus(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = ln(1 + exp X), element by element.'
    def SoftplusGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Softplus.'
    def Softsign(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = X / (1 + |X|), element by element.'
    def SoftsignGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Softsign.'
    def SortedSegmentMean(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean of each run of rows with one segment id.'
    def SortedSegmentMeanGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row.'
    def SortedSegmentRangeLogMeanExp(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The log mean exp of each run of rows with one segment id.'
    def SortedSegmentRangeLogMeanExpGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row.'
    def SortedSegmentRangeLogSumExp(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The log Σ exp of each run of rows with one segment id.'
    def SortedSegmentRangeLogSumExpGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row.'
    def SortedSegmentRangeMax(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The maximum of each run of rows with one segment id.'
    def SortedSegmentRangeMaxGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row.'
    def SortedSegmentRangeMean(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean of each run of rows with one segment id.'
    def SortedSegmentRangeMeanGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row.'
    def SortedSegmentRangeSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum of each run of rows with one segment id.'
    def SortedSegmentRangeSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row.'
    def SortedSegmentSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum of each run of rows with one segment id.'
    def SortedSegmentSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row.'
    def SortedSegmentWeightedSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, grad_on_weights: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The weighted sum of each run of rows with one segment id.'
    def SortedSegmentWeightedSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each summed row.'
    def SpaceToBatch(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, block_size: _Int = ..., pad: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Pads the images with zeros, and makes a smaller image of each position within their blocks.'
    def SparseAdadelta(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, decay: _Float = ..., epsilon: _Float = ..., **more: Unpack[_Common]) -> Any:
        'Adadelta on the rows that `indices` names, one id after another.'
    def SparseAdagrad(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, epsilon: _Float = ..., weight_decay: _Float = ..., decay: _Float = ..., **more: Unpack[_Common]) -> Any:
        'Adagrad on the rows that `indices` names, one id after another.'
    def SparseAdagradFusedWithSparseLengthsMeanGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, round_option: object = ..., epsilon: _Float = ..., weight_decay: _Float = ..., **more: Unpack[_Common]) -> Any:
        'SparseAdagrad from the gradient of the output of SparseLengthsMean.'
    def SparseAdagradFusedWithSparseLengthsMeanGradientApprox(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, round_option: object = ..., epsilon: _Float = ..., weight_decay: _Float = ..., **more: Unpack[_Common]) -> Any:
        'SparseAdagrad from the gradient of the output of SparseLengthsMean.'
    def SparseAdagradFusedWithSparseLengthsSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, round_option: object = ..., epsilon: _Float = ..., weight_decay: _Float = ..., **more: Unpack[_Common]) -> Any:
        'SparseAdagrad from the gradient of the output of SparseLengthsSum.'
    def SparseAdagradFusedWithSparseLengthsSumGradientApprox(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, round_option: object = ..., epsilon: _Float = ..., weight_decay: _Float = ..., **more: Unpack[_Common]) -> Any:
        'SparseAdagrad from the gradient of the output of SparseLengthsSum.'
    def SparseAdagradFusedWithSparseLengthsWeightedSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, epsilon: _Float = ..., weight_decay: _Float = ..., **more: Unpack[_Common]) -> Any:
        "Sparse Adagrad through SparseLengthsWeightedSum with positional weights: each segment's k-th id has `weights[k]`. The weights' gradient comes from the rows before the update."
    def SparseAdagradFusedWithSparseLengthsWeightedSumGradientApprox(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, epsilon: _Float = ..., weight_decay: _Float = ..., **more: Unpack[_Common]) -> Any:
        "Sparse Adagrad through SparseLengthsWeightedSum with positional weights: each segment's k-th id has `weights[k]`. The weights' gradient comes from rows that earlier ids may have updated."
    def SparseAdam(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, beta1: _Float = ..., beta2: _Float = ..., epsilon: _Float = ..., enableRAdam: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Adam on the rows that `indices` names, one id after another.'
    def SparseDropoutWithReplacement(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, ratio: _Float = ..., replacement_value: _Int = ..., **more: Unpack[_Common]) -> Any:
        "With the probability `ratio`, replaces an example's ids by the single id `replacement_value`."
    def SparseFtrl(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: _Float = ..., beta: _Float = ..., lambda1: _Float = ..., lambda2: _Float = ..., **more: Unpack[_Common]) -> Any:
        'Ftrl on the rows that `indices` names, one id after another.'
    def SparseLengthsIndicesInGradientMeanGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row. The last input only says how many there are.'
    def SparseLengthsIndicesInGradientSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row. The last input only says how many there are.'
    def SparseLengthsIndicesInGradientWeightedSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, grad_on_weights: object = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each looked-up row.'
    def SparseLengthsIndicesInGradientWeightedSumWithMainInputGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, grad_on_weights: object = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of the looked-up rows and of their weights.'
    def SparseLengthsMax(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The maximum (0 if there are none) of each run of `lengths[i]` rows, looked up in a table by their indices.'
    def SparseLengthsMean(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean of each run of `lengths[i]` rows, looked up in a table by their indices.'
    def SparseLengthsMean8BitsRowwise(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean of each segment of looked-up 8-bit rows.'
    def SparseLengthsMeanFused2BitRowwise(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'SparseLengthsMean on a table of fused 2-bit rows.'
    def SparseLengthsMeanFused4BitRowwise(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'SparseLengthsMean on a table of fused 4-bit rows.'
    def SparseLengthsMeanFused8BitRowwise(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'SparseLengthsMean on a table of fused 8-bit rows.'
    def SparseLengthsMeanGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row.'
    def SparseLengthsPositionalWeightedSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Sums each segment of looked-up rows, its n-th row times `weights[n]`.'
    def SparseLengthsSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum of each run of `lengths[i]` rows, looked up in a table by their indices.'
    def SparseLengthsSum8BitsRowwise(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum of each segment of looked-up 8-bit rows.'
    def SparseLengthsSumFused2BitRowwise(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'SparseLengthsSum on a table of fused 2-bit rows.'
    def SparseLengthsSumFused4BitRowwise(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'SparseLengthsSum on a table of fused 4-bit rows.'
    def SparseLengthsSumFused8BitRowwise(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'SparseLengthsSum on a table of fused 8-bit rows.'
    def SparseLengthsSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row.'
    def SparseLengthsWeightedMean8BitsRowwise(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The weighted mean of each segment of looked-up 8-bit rows.'
    def SparseLengthsWeightedSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, grad_on_weights: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The weighted sum of each run of `lengths[i]` rows, looked up in a table by their indices.'
    def SparseLengthsWeightedSum8BitsRowwise(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The weighted sum of each segment of looked-up 8-bit rows.'
    def SparseLengthsWeightedSumFused2BitRowwise(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'SparseLengthsWeightedSum on a table of fused 2-bit rows.'
    def SparseLengthsWeightedSumFused4BitRowwise(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'SparseLengthsWeightedSum on a table of fused 4-bit rows.'
    def SparseLengthsWeightedSumFused8BitRowwise(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'SparseLengthsWeightedSum on a table of fused 8-bit rows.'
    def SparseLengthsWeightedSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each summed row.'
    def SparseLengthsWeightedSumWithMainInputGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, grad_on_weights: object = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of the looked-up rows and of their weights.'
    def SparseLpRegularizer(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, p: _Float = ..., reg_lambda: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Shrinks the rows that `indices` names: by `reg_lambda` towards 0 if p is 1, or by that fraction if p is 2.'
    def SparseMomentumSGDUpdate(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, momentum: _Float = ..., nesterov: _Int = ..., **more: Unpack[_Common]) -> Any:
        'MomentumSGDUpdate on the rows that `indices` names, one id after another.'
    def SparseNormalize(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, use_max_norm: _Int = ..., norm: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Scales the rows that `indices` names to the L2 length `norm`; with `use_max_norm`, only the longer ones.'
    def SparseSortedSegmentMean(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean of each run of rows with one segment id, looked up in a table by their indices.'
    def SparseSortedSegmentMeanGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row.'
    def SparseSortedSegmentSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum of each run of rows with one segment id, looked up in a table by their indices.'
    def SparseSortedSegmentSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row.'
    def SparseSortedSegmentWeightedSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, grad_on_weights: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The weighted sum of each run of rows with one segment id, looked up in a table by their indices.'
    def SparseSortedSegmentWeightedSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each summed row.'
    def SparseStorm(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, momentum: _Float = ..., beta: _Float = ..., **more: Unpack[_Common]) -> Any:
        'Storm on the rows that `indices` names, one id after another. The sum changes once, before them all.'
    def SparseToDense(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, dense_gradient: object = ..., output_first_dim: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Adds rows into zeros, which have as many rows as `like` or `output_first_dim` says, or as the indices need.'
    def SparseToDenseMask(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, mask: _Ints = ..., max_skipped_indices: _Int = ..., return_presence_mask: _Int = ..., **more: Unpack[_Common]) -> Any:
        'For each example, the value of each id in `mask`, or the default; and whether the id was present.'
    def SparseToDenseMaskGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, mask: _Ints = ..., max_skipped_indices: _Int = ..., return_presence_mask: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of the values: zero for those that were not wanted, or were overwritten.'
    def SparseUnsortedSegmentMean(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_segments: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean of the rows that share a segment id, looked up in a table by their indices.'
    def SparseUnsortedSegmentMeanGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_segments: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row.'
    def SparseUnsortedSegmentSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_segments: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum of the rows that share a segment id, looked up in a table by their indices.'
    def SparseUnsortedSegmentSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_segments: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row.'
    def SparseUnsortedSegmentWeightedSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_segments: _Int = ..., grad_on_weights: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The weighted sum of the rows that share a segment id, looked up in a table by their indices.'
    def SparseUnsortedSegmentWeightedSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_segments: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each summed row.'
    def SparseWngrad(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, epsilon: _Float = ..., **more: Unpack[_Common]) -> Any:
        'Wngrad on the rows that `indices` names. The scale changes once, after them all.'
    def SpatialBN(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, is_test: _Int = ..., epsilon: _Float = ..., momentum: _Float = ..., num_batches: _Int = ..., **more: Unpack[_Common]) -> Any:
        "Standardises each channel by the running statistics if `is_test`, or else by the batch's, which update them."
    def SpatialBNGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, momentum: object = ..., epsilon: _Float = ..., num_batches: _Int = ..., is_test: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of X, the scale and the bias. `spread` is 1 / std, or with `is_test` the variance.'
    def SpatialNarrowAs(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The top left corner of each image of A, with the height and the width of B.'
    def SpatialNarrowAsGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of A.'
    def SpatialSoftmaxWithLoss(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, scale: _Float = ..., **more: Unpack[_Common]) -> Any:
        'SoftmaxWithLoss over the channels of each pixel of NCHW images. Pixels labelled -1 are left out.'
    def SpatialSoftmaxWithLossGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, scale: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of SpatialSoftmaxWithLoss, from its inputs, its probabilities and the gradient of its loss.'
    def Split(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., add_axis: _Int = ..., split: _Ints = ..., **more: Unpack[_Common]) -> Any:
        'X cut along an axis: into the sizes in `split` or in a second input, or else equally.'
    def SplitByLengths(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axis: _Int = ..., use_scaling_lengths: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Splits an axis among the outputs, each of which takes equally many of the lengths.'
    def Sqr(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = X², element by element.'
    def Sqrt(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = √X, element by element.'
    def SquareRootDivide(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Divides each row by the square root of its count. A row whose count is 0 stays as it is.'
    def SquaredL2Distance(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Half the squared distance of each row of A and the same row of B.'
    def SquaredL2DistanceGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of SquaredL2Distance.'
    def Squeeze(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, dims: _Ints = ..., **more: Unpack[_Common]) -> BlobReference:
        'X without the axes `dims`, which have size 1.'
    def StartAllreduce(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Starts to sum each tensor over the ranks, and returns at once. FinishAllreduce takes the result.'
    def StopGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'X, with no gradient flowing back.'
    def StoreAdd(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, blob_name: _Str = ..., add_value: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Adds to a counter that starts at 0, and gives its new value.'
    def StoreGet(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, blob_name: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        "Waits for the value under `blob_name`, or else under the output's name."
    def StoreSet(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, blob_name: _Str = ..., **more: Unpack[_Common]) -> Any:
        'Stores a tensor of numbers or a string, under `blob_name` or else its own name.'
    def StoreWait(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, blob_names: _Strs = ..., **more: Unpack[_Common]) -> Any:
        'Waits until all these keys have been set.'
    def Storm(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, momentum: _Float = ..., beta: _Float = ..., **more: Unpack[_Common]) -> Any:
        'Momentum whose rate is lr / cbrt(beta + the sum of all |grad|²), and which forgets by momentum * rate².'
    def StringEndsWith(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, suffix: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Whether each string ends with `suffix`.'
    def StringEquals(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, text: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Whether each string is `text`.'
    def StringIndexCreate(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, max_elements: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Makes an index of string keys.'
    def StringJoin(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, delimiter: _Str = ..., axis: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Each row (each column, with `axis` 1) as one string, with `delimiter` after every element.'
    def StringPrefix(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, length: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The first `length` bytes of each string.'
    def StringStartsWith(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, prefix: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Whether each string begins with `prefix`.'
    def StringSuffix(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, length: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The last `length` bytes of each string.'
    def Sub(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A - B, with broadcasting.'
    def SubGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> Any:
        'The gradient of Sub.'
    def Sum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Adds up its inputs.'
    def SumElements(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, average: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum of all elements, or their mean if `average` is set.'
    def SumElementsGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, average: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of SumElements.'
    def SumElementsInt(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum of all elements of an integer tensor.'
    def SumInt(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Adds up its integer inputs.'
    def SumReduceLike(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        "Sums A down to the shape of B, which covers a run of A's axes that starts at `axis`."
    def SumSqrElements(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, average: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum of the squares of all elements, or their mean if `average` is set.'
    def Summarize(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, to_file: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The minimum, maximum, mean and sample standard deviation. `to_file` adds them to `<blob>.summary`.'
    def SwapBestPath(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "In each row, swaps the best score with that of the path's label."
    def SwapBestPathGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of SwapBestPath.'
    def Swish(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = X sigmoid(X), element by element.'
    def SwishGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Swish.'
    def Tan(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = tan X, element by element.'
    def TanGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Tan.'
    def Tanh(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = tanh X, element by element.'
    def TanhGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of Tanh.'
    def TensorProtosDBInput(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, no_prefetch: object = ..., batch_size: _Int = ..., **more: Unpack[_Common]) -> Any:
        'Stacks the next `batch_size` records, going round at the end. With 0, gives one record as it is.'
    def TensorVectorSize(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The number of tensors in a vector.'
    def TextFileReaderRead(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, batch_size: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The next `batch_size` rows, as a tensor for each field; an empty number is 0. At the end they are empty.'
    def ThresholdedRelu(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'X where it exceeds alpha, and 0 elsewhere.'
    def ThresholdedReluGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, alpha: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of ThresholdedRelu.'
    def ThrowChildThreadException(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, message: _Str = ..., **more: Unpack[_Common]) -> Any:
        'Always fails, with `message`.'
    def ThrowException(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, message: _Str = ..., **more: Unpack[_Common]) -> Any:
        'Always fails, with `message`.'
    def Tile(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, tiles: _Int = ..., axis: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        '`tiles` copies of X joined along `axis`. Inputs may give either number, and outrank the arguments.'
    def TileGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, tiles: _Int = ..., axis: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum of the tiles.'
    def TimerBegin(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, counter_name: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Starts a timer.'
    def TimerEnd(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'Stops a timer.'
    def TimerGet(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The nanoseconds since a timer started.'
    def TimerGetAndEnd(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Stops a timer, and gives its nanoseconds.'
    def TopK(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, k: _Int = ..., axis: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The `k` largest along `axis`, their indices, and their places in the flat X, padded with 0 and -1.'
    def TopKGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, k: object = ..., axis: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Each gradient at the place of its element, and zeros elsewhere.'
    def Transpose(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, axes: _Ints = ..., **more: Unpack[_Common]) -> BlobReference:
        'X with its axes in the order `axes`, or else reversed.'
    def UniformFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., extra_shape: _Ints = ..., input_as_shape: _Int = ..., row_range: _Ints = ..., min: _Float = ..., max: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Floats drawn evenly between `min` and `max`, which may also come as a second and a third input.'
    def UniformFillGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'The gradients of the bounds, with each number held at its share of the way between them.'
    def UniformIntFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., extra_shape: _Ints = ..., input_as_shape: _Int = ..., row_range: _Ints = ..., min: _Int = ..., max: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Integers drawn evenly from `min` to `max` inclusive, which may also come as a second and a third input.'
    def Unique(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'The distinct values in ascending order, and the position among them of each element.'
    def UniqueUniformFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., extra_shape: _Ints = ..., input_as_shape: _Int = ..., min: _Int = ..., max: _Int = ..., dtype: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Distinct integers from `min` to `max` inclusive, none of which is in the second input.'
    def UnpackRNNSequence(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Undoes PackRNNSequence.'
    def UnpackSegments(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, max_length: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Undoes PackSegments. With `like`, the rows that `max_length` cut off come back as zeros.'
    def UnsortedSegmentMean(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_segments: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The mean of the rows that share a segment id.'
    def UnsortedSegmentMeanGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_segments: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row.'
    def UnsortedSegmentSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_segments: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The sum of the rows that share a segment id.'
    def UnsortedSegmentSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_segments: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each reduced row.'
    def UnsortedSegmentWeightedSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_segments: _Int = ..., grad_on_weights: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The weighted sum of the rows that share a segment id.'
    def UnsortedSegmentWeightedSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_segments: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of each summed row.'
    def UpsampleBilinear(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, height_scale: _Float = ..., width_scale: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'Scales the height and the width, by the arguments or a second input: interpolates, with the corner pixels aligned.'
    def UpsampleBilinearGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, height_scale: _Float = ..., width_scale: _Float = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of X.'
    def UpsampleNearest(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, scale: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Repeats each pixel `scale` times along the last two axes.'
    def UpsampleNearestGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, scale: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of X.'
    def VariableLengthSequencePadding(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        "Zeroes the steps past each sequence's end, in [steps, sequences, features]."
    def ViterbiPath(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The labels that maximise the sum of `scores[step, label]` and `transitions[label, next label]`.'
    def WallClockTime(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The nanoseconds since 1970 began.'
    def WeightedMultiSampling(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, num_samples: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Positions drawn by the running sums of their weights: `num_samples`, or in the shape of a second input.'
    def WeightedSample(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        "One column for each row, drawn by that row's weights; and the second input's element there."
    def WeightedSampleDequeueBlobs(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, weights: _Floats = ..., table_idx_blob: _Int = ..., **more: Unpack[_Common]) -> Any:
        'SafeDequeueBlobs from a queue chosen at random. The output at `table_idx_blob` is replaced by its number.'
    def WeightedSigmoidCrossEntropyWithLogits(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'SigmoidCrossEntropyWithLogits with a weight for each element.'
    def WeightedSigmoidCrossEntropyWithLogitsGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> BlobReference:
        'The gradient of WeightedSigmoidCrossEntropyWithLogits.'
    def WeightedSum(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, grad_on_w: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = X₀ w₀ + X₁ w₁ + ..., from the inputs X₀, w₀, X₁, w₁, ... The weights have gradients if `grad_on_w` is set.'
    def WeightedSumGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, grad_on_w: _Int = ..., **more: Unpack[_Common]) -> Any:
        "The gradients of WeightedSum's tensors, and then of their weights if `grad_on_w` is set."
    def Where(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast_on_rows: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'A where the condition holds, and B elsewhere. With `broadcast_on_rows`, a condition chooses a whole row.'
    def While(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, loop_net: Any = ..., cond_net: Any = ..., **more: Unpack[_Common]) -> Any:
        'Runs `loop_net` for as long as the first input is true. `cond_net` runs before each test.'
    def Wngrad(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, epsilon: _Float = ..., **more: Unpack[_Common]) -> Any:
        'param += lr * grad / scale, and then scale += |grad|² / scale. May output the rate and the step.'
    def XavierFill(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, shape: _Ints = ..., extra_shape: _Ints = ..., input_as_shape: _Int = ..., row_range: _Ints = ..., **more: Unpack[_Common]) -> BlobReference:
        'Floats drawn evenly within ±√(3 / fan-in), where the fan-in is the size without the first axis.'
    def Xor(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, broadcast: _Int = ..., axis: _Int = ..., axis_str: _Str = ..., **more: Unpack[_Common]) -> BlobReference:
        'Y = A xor B, with broadcasting.'
    def YellowFin(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, beta: _Float = ..., curv_win_width: _Int = ..., epsilon: _Float = ..., nesterov: _Int = ..., zero_debias: _Int = ..., **more: Unpack[_Common]) -> Any:
        'A momentum step, after which its rate and momentum are tuned. An eleventh input multiplies the rate.'
    def ZeroGradient(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., **more: Unpack[_Common]) -> Any:
        'Does nothing, and gives X a gradient of zeros.'
    def rnn_internal_accumulate_gradient_input(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, offset: _Int = ..., **more: Unpack[_Common]) -> BlobReference:
        'Adds row `timestep` of one gradient to row `timestep + offset` of another.'
    def rnn_internal_apply_link(self, inputs: _Blobs = ..., outputs: _Blobs | int = ..., *, offset: _Int = ..., window: _Int = ..., **more: Unpack[_Common]) -> Any:
        'The `window` rows of a sequence from `timestep + offset` on, sharing its memory.'
