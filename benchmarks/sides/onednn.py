"""PyTorch layers on oneDNN's kernels. Its default float32 products use MKL, which has half the speed on AMD."""

from typing import Any

import torch
from torch import Tensor, nn

_operators = torch.ops.mkldnn
_LSTM_MODE = 2


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None, gelu: bool = False) -> Tensor:
    return _operators._linear_pointwise(inputs, weight, bias, "gelu" if gelu else "none", [], "none" if gelu else "")


class PackedLinear(nn.Module):
    """For inference: the weight is laid out once, and a GELU can be fused."""

    def __init__(self, weight: Tensor, bias: Tensor, gelu: bool = False) -> None:
        super().__init__()
        self.operands = _operators._reorder_linear_weight(weight.detach().contiguous(), 512), bias.detach(), gelu

    def forward(self, inputs: Tensor) -> Tensor:
        return _linear(inputs, *self.operands)


class PackedLSTM:
    """One direction, for inference. `nn.LSTM` lays its weights out again in every call."""

    def __init__(self, incoming: Tensor, recurrent: Tensor, bias: Tensor, reverse: bool) -> None:
        self.width, self.reverse = recurrent.shape[1], reverse
        weights = incoming.contiguous(), recurrent.contiguous()
        packed = _operators._reorder_mkldnn_rnn_layer_weight(*weights, self.width, reverse, True, False, None)
        self.weights = *packed, bias, torch.zeros_like(bias)

    def __call__(self, inputs: Tensor) -> Tensor:
        zeros = torch.zeros(inputs.shape[1], self.width)
        return torch.mkldnn_rnn_layer(
            inputs, *self.weights, zeros, zeros, self.reverse, [], _LSTM_MODE, self.width, 1, True, False, False, False
        )[0]


class TrainableLinear(torch.autograd.Function):
    """Products in the type `precision`, forwards and backwards, for float32 weights."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor, precision: torch.dtype) -> Tensor:
        inputs, weight = inputs.to(precision), weight.to(precision)
        context.save_for_backward(inputs, weight)
        return _linear(inputs, weight, bias.to(precision))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = context.saved_tensors
        rows = gradient.flatten(0, -2)
        return _linear(gradient, weight.T), _linear(rows.T, inputs.flatten(0, -2).T), rows.sum(0), None
