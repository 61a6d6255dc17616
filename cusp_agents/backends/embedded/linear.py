"""Linear layers for CPUs, which keep their weights small and compute in float32 or int8."""

import warnings

import torch
from torch import Tensor, nn

_ops = torch.ops.quantized
_CHUNK = 2**20  # weights widened at a time: few enough to stay in the processor's cache


def has_packed_kernels() -> bool:
    """Whether this build of torch has FBGEMM, as those for x86 do."""
    return torch.backends.quantized.engine in ("x86", "fbgemm")


class WidenedLinear(nn.Module):
    """16-bit weights, widened a piece at a time. Works on any processor."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._pieces = weight.clone().split(max(1, _CHUNK // weight.shape[1]))
        self._bias = bias

    def forward(self, inputs: Tensor) -> Tensor:
        pieces = [nn.functional.linear(inputs, piece.float()) for piece in self._pieces]
        outputs = torch.cat(pieces, -1)
        return outputs if self._bias is None else outputs.add_(self._bias)


class PackedLinear(nn.Module):
    """16-bit weights that the kernel widens in its registers: half the memory to read."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._packed = _ops.linear_prepack_fp16(weight.float(), bias)

    def forward(self, inputs: Tensor) -> Tensor:
        return _ops.linear_dynamic_fp16(inputs, self._packed)


class Int8Linear(nn.Module):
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


def compact(weight: Tensor, bias: Tensor | None, *, int8: bool) -> nn.Module | None:
    """The quickest layer for these weights, or None where that is a plain float32 one."""
    bias = None if bias is None else bias.to(torch.float32, copy=True)
    if int8:
        return Int8Linear(weight, bias)
    if weight.element_size() > 2:
        return None
    return (PackedLinear if has_packed_kernels() else WidenedLinear)(weight, bias)
