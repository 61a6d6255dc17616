"""Computing in bfloat16 on the x86 CPUs that have instructions for it."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

_ATTENTION = "cusp_by_head"
_IMAGE_ROWS, _PROMPT_ROWS = 1024, 192  # what oneDNN lays the weights out for


def has_instructions() -> bool:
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


def arrange(model: Any) -> None:
    """Give a bfloat16 model the quicker layers."""
    for name in [name for name, layer in model.named_modules() if type(layer) is nn.Linear]:
        rows = _IMAGE_ROWS if ".vision_model." in name else _PROMPT_ROWS
        model.set_submodule(name, _ReorderedLinear(model.get_submodule(name), rows))
    if vision := getattr(model.base_model, "vision_model", None):
        vision.config._attn_implementation = _ATTENTION
