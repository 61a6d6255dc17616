"""Linear layers for CPUs, which keep their weights small and compute in float32 or int8."""

import warnings
from functools import cache

import torch
from torch import Tensor, nn

_ops = torch.ops.quantized
_CHUNK = 2**19  # weights widened at a time: few enough to stay in the processor's cache
_DECODING_ROWS = 64
_USUAL_ROWS = 128
PACK_AFTER = 100


def has_packed_kernels() -> bool:
    """Whether this build of torch has FBGEMM, as those for x86 do."""
    return torch.backends.quantized.engine in ("x86", "fbgemm")


@cache
def _scratch() -> Tensor:
    """Where weights are widened. Only the compute thread uses it."""
    with torch.inference_mode(False):
        return torch.empty(_CHUNK)


class NarrowLinear(nn.Module):  # type: ignore[misc]
    """16-bit weights, multiplied in whichever way is quickest for the number of rows.

    Many rows: widened to float32 a piece at a time. A few rows: a kernel that widens them in its
    registers is twice as fast, but packing the weights for it costs as much as 100 such steps, so a
    layer is packed once it has taken that many. One row, if `rounding` is allowed: in float16 with
    float32 sums, which is three times as fast as widening and good to three digits.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, *, rounding: bool) -> None:
        super().__init__()
        self._weight = weight.to(torch.float16, copy=True)
        self._rounding = rounding
        self._bias = bias
        self._packed = None
        self._steps = 0.0

    def forward(self, inputs: Tensor) -> Tensor:
        if self._packed is not None:
            return _ops.linear_dynamic_fp16(inputs, self._packed)
        rows = inputs.numel() // inputs.shape[-1]
        if rows == 1 and self._rounding:
            scale = inputs.abs().amax().clamp_min(1e-6) / 16  # so that float16 cannot overflow
            outputs = nn.functional.linear((inputs / scale).half(), self._weight).float() * scale
            self._steps += 0.2  # packing would gain a fifth as much here
        else:
            outputs = self._widened(inputs)
            self._steps += rows <= _DECODING_ROWS
        if self._steps > PACK_AFTER and has_packed_kernels():
            self._packed = _ops.linear_prepack_fp16(self._weight.float(), self._bias)
            self._weight = self._weight.new_empty(0)
        return outputs if self._bias is None else outputs.add_(self._bias)

    def _widened(self, inputs: Tensor) -> Tensor:
        parts = [
            nn.functional.linear(inputs, _scratch()[: piece.numel()].view_as(piece).copy_(piece))
            for piece in self._weight.split(_CHUNK // inputs.shape[-1])
        ]
        return torch.cat(parts, -1) if len(parts) > 1 else parts[0]


class BlockedLinear(nn.Module):  # type: ignore[misc]
    """Float32 weights laid out once for oneDNN, which a plain layer does again at each call."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _USUAL_ROWS)
        self._bias = bias

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self._weight, self._bias, "none", [], "")


class Int8Linear(nn.Module):  # type: ignore[misc]
    """8-bit weights and inputs."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        weight = weight.float()
        scales = (weight.abs().amax(1) / 127).clamp_min(1e-12).double()
        zeros = torch.zeros(len(weight), dtype=torch.long)
        with warnings.catch_warnings(action="ignore"):
            rounded = torch.quantize_per_channel(weight, scales, zeros, 0, torch.qint8)
        self._packed = _ops.linear_prepack(rounded, bias)

    def forward(self, inputs: Tensor) -> Tensor:
        return _ops.linear_dynamic(inputs, self._packed, True)


def compact(weight: Tensor, bias: Tensor | None, *, int8: bool, rounding: bool) -> nn.Module | None:
    """The quickest layer for these weights, or None where that is a plain float32 one."""
    bias = None if bias is None else bias.to(torch.float32, copy=True)
    if int8:
        return Int8Linear(weight, bias)
    if weight.element_size() > 2:
        blocked = has_packed_kernels() and torch.backends.mkldnn.is_available()
        return BlockedLinear(weight.float(), bias) if blocked else None
    return NarrowLinear(weight, bias, rounding=rounding)
