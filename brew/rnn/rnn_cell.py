"""Recurrent cells and layers, under the names of `caffe2.python.rnn_cell`."""

from typing import Any, NoReturn

from brew.rnn.attention import AttentionType
from brew.rnn.attention_cells import AttentionCell, LSTMWithAttentionCell, MILSTMWithAttentionCell
from brew.rnn.base import LSTMInitializer, RNNCell
from brew.rnn.cells import BasicRNNCell, LayerNormLSTMCell, LayerNormMILSTMCell, LSTMCell, MILSTMCell
from brew.rnn.layers import LSTMWithAttention, layer_of
from brew.rnn.wrappers import DropoutCell, MultiRNNCell, MultiRNNCellInitializer, UnrolledCell
from operators.core.errors import NetError

__all__ = [
    "LSTM",
    "MILSTM",
    "AttentionCell",
    "AttentionType",
    "BasicRNN",
    "BasicRNNCell",
    "DropoutCell",
    "LSTMCell",
    "LSTMInitializer",
    "LSTMWithAttention",
    "LSTMWithAttentionCell",
    "LayerNormLSTM",
    "LayerNormLSTMCell",
    "LayerNormMILSTM",
    "LayerNormMILSTMCell",
    "MILSTMCell",
    "MILSTMWithAttentionCell",
    "MultiRNNCell",
    "MultiRNNCellInitializer",
    "RNNCell",
    "UnrolledCell",
    "cudnn_LSTM",
]

BasicRNN = layer_of(BasicRNNCell)
LSTM = layer_of(LSTMCell)
MILSTM = layer_of(MILSTMCell)
LayerNormLSTM = layer_of(LayerNormLSTMCell)
LayerNormMILSTM = layer_of(LayerNormMILSTMCell)


def cudnn_LSTM(*args: Any, **kwargs: Any) -> NoReturn:
    raise NetError("cudnn_LSTM is not supported: use rnn_cell.LSTM, which runs on GPUs too")
