"""Linear layers for CPUs: small weights that compute in float32 or int8, and bfloat16."""

import warnings
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.ao.nn.quantized.dynamic import Linear as PackedLinear
from transformers import AttentionInterface

_CHUNK = 2**19  # weights widened at a time: few enough to stay in the processor's cache
_STEP_ROWS = 100  # up to here, widening costs more than multiplying
PACK_AFTER = 40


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

    At first they are widened to float32 a piece at a time. A kernel that widens them in its
    registers is up to three times as fast, but packing the weights for it costs as much as dozens
    of steps, so a layer is packed once it has taken that many. One row, if `rounding` is allowed,
    is multiplied in float16 with float32 sums, which is quick and good to three digits.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, *, rounding: bool) -> None:
        super().__init__()
        self._weight = weight.to(torch.float16, copy=True)
        self._rounding = rounding
        self._bias = bias
        self._packed: nn.Module | None = None
        self._steps = 0.0

    def forward(self, inputs: Tensor) -> Tensor:
        if self._packed is not None:
            return self._packed(inputs)
        rows = inputs.numel() // inputs.shape[-1]
        if rows == 1 and self._rounding:
            scale = inputs.abs().amax().clamp_min(1e-6) / 16  # so that float16 cannot overflow
            outputs = nn.functional.linear((inputs / scale).half(), self._weight).float() * scale
            self._steps += 0.2  # packing would gain a fifth as much here
        else:
            outputs = self._widened(inputs)
            self._steps += max(1, rows / _STEP_ROWS)
        if self._steps > PACK_AFTER and has_packed_kernels():
            self._packed = _pack(self._weight.float(), self._bias, torch.float16)
            self._weight = self._weight.new_empty(0)
        return outputs if self._bias is None else outputs.add_(self._bias)

    def _widened(self, inputs: Tensor) -> Tensor:
        if has_packed_kernels() and torch.backends.mkldnn.is_available():
            inputs = inputs.to_mkldnn()  # on AMD's processors oneDNN takes half the time of MKL
        pieces = self._weight.split(_CHUNK // inputs.shape[-1])
        wide = (_scratch()[: piece.numel()].view_as(piece).copy_(piece) for piece in pieces)
        parts = [nn.functional.linear(inputs, piece).to_dense() for piece in wide]
        return torch.cat(parts, -1) if len(parts) > 1 else parts[0]


class Int8Linear(nn.Module):  # type: ignore[misc]
    """8-bit weights and inputs. Each row has its own scale, or a large one would erase the rest."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._packed = _pack(weight.float(), None, torch.qint8)
        self._bias = bias

    def forward(self, inputs: Tensor) -> Tensor:
        scales = inputs.abs().amax(-1, keepdim=True).clamp_min(1e-6)
        outputs = self._packed(inputs / scales).mul_(scales)
        return outputs if self._bias is None else outputs.add_(self._bias)


def _pack(weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> nn.Module:
    """Torch's layer for float16 weights, or for 8-bit weights and inputs."""
    with warnings.catch_warnings(action="ignore"):
        if dtype == torch.qint8:
            scales = (weight.abs().amax(1) / 127).clamp_min(1e-12).double()
            weight = torch.quantize_per_channel(weight, scales, (0 * scales).long(), 0, dtype)
        layer = PackedLinear(1, 1, dtype=dtype)  # at its true size it would first pack zeros
        layer.set_weight_bias(weight, bias)
    return layer


def compact(weight: Tensor, bias: Tensor | None, *, int8: bool, rounding: bool) -> nn.Module | None:
    """The quickest layer for these weights, or None where that is a plain float32 one."""
    bias = None if bias is None else bias.to(torch.float32, copy=True)
    if int8:
        return Int8Linear(weight, bias)
    if weight.element_size() > 2:
        packed = rounding and has_packed_kernels()
        return _pack(weight.float(), bias, torch.float16) if packed else None
    return NarrowLinear(weight, bias, rounding=rounding)


_ATTENTION = "cusp_by_head"
_IMAGE_ROWS, _PROMPT_ROWS = 1024, 192  # what oneDNN lays the weights out for


def has_bfloat_instructions() -> bool:
    """Whether this CPU multiplies bfloat16 itself. Elsewhere it is emulated, and slow."""
    return bool(torch.cpu._is_avx512_bf16_supported() and torch.backends.mkldnn.is_available())


class _ReorderedLinear(nn.Module):  # type: ignore[misc]
    """Weights in oneDNN's own layout, into which `nn.Linear` would copy them at every call."""

    def __init__(self, layer: nn.Linear, rows: int) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), rows)
        self._bias = layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self._weight, self._bias, "none", [], "")


def _by_head(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, *, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    """Attention over an image's patches, one head at a time, whose scores then fit the cache."""
    heads = zip(*(each.flatten(0, 1) for each in (query * scaling, key, value)), strict=True)
    attended = torch.stack([(q @ k.T).softmax(-1) @ v for q, k, v in heads])
    return attended.view_as(query).transpose(1, 2), None


AttentionInterface.register(_ATTENTION, _by_head)


def arrange_bfloat(model: Any) -> None:
    """Give a bfloat16 model the quicker layers."""
    for name in [name for name, layer in model.named_modules() if type(layer) is nn.Linear]:
        rows = _IMAGE_ROWS if ".vision_model." in name else _PROMPT_ROWS
        model.set_submodule(name, _ReorderedLinear(model.get_submodule(name), rows))
    if vision := getattr(model.base_model, "vision_model", None):
        vision.config._attn_implementation = _ATTENTION
