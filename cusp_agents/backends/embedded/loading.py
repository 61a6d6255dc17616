"""Loading a checkpoint onto a device, in a precision, without noise."""

import ctypes
import mmap
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from transformers.utils import logging

from cusp_agents.backends.embedded import linear
from cusp_agents.backends.embedded.hub import Checkpoint
from cusp_agents.backends.embedded.options import LoadOptions, Precision
from cusp_agents.backends.embedded.worker import checkpoint
from cusp_agents.errors import CuspError, ModelMissing, ScenarioError
from cusp_agents.support.text import one_line

_MADV_PAGEOUT = 21  # only advice: it never changes what the memory holds


@dataclass(frozen=True)
class Placement:
    """Where a model computes and in what precision. "auto" and "native" are only a CPU's."""

    device: str
    precision: Precision

    @property
    def dtype(self) -> Any:
        """The type of the activations."""
        if self.precision not in ("half", "native"):
            return torch.float32
        if self.device.startswith("cuda") and not torch.cuda.is_bf16_supported(False):
            return torch.float16
        return torch.bfloat16

    @property
    def arithmetic(self) -> str:
        """The name of the type that it computes in, which runs and gates record."""
        return "int8" if self.precision == "int8" else str(self.dtype).removeprefix("torch.")


def place(options: LoadOptions) -> Placement:
    """Resolve `options` on this machine. int8 is for CPUs: with it, "auto" means half on a GPU."""
    present = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    device = {"auto": present[0], "cuda": "cuda:0"}.get(options.device, options.device)
    if device not in present:
        raise ScenarioError(
            f"torch finds no device '{options.device}': use auto or one of: {', '.join(present)}"
        )
    if options.precision in ("full", "half"):
        return Placement(device, options.precision)
    if device != "cpu":
        return Placement(device, "half")
    if options.precision == "native" and linear.has_bfloat_instructions():
        return Placement(device, "native")
    int8 = options.precision == "int8" and linear.has_packed_kernels()
    return Placement(device, "int8" if int8 else "auto")


def placement_warnings(options: LoadOptions) -> list[str]:
    """What to tell the user where `options` cannot be followed to the letter."""
    used = place(options).precision
    if options.precision in ("auto", "native", used):
        return []
    return [f"int8 needs an x86 CPU, so the model runs with precision {used}"]


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back the advice and the progress bars of transformers."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, keys: bar(*args, **keys | {"disable": True}))
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)


@contextmanager
def reading(files: Checkpoint) -> Iterator[None]:
    """Load quietly, and turn whatever goes wrong into one line."""
    try:
        with quietly():
            yield
    except CuspError:
        raise
    except Exception as error:
        raise ModelMissing(
            f"cannot load '{files.name}' ({one_line(str(error))[:200]}): "
            f"choose another model, or if its files are damaged replace {files.folder}"
        ) from error


def load_model(kind: Any, files: Checkpoint, placement: Placement, *, compact: bool) -> Any:
    """Load `files` with the auto class `kind`.

    `compact` says that the model only ever calls its linear layers, and never reads their
    weights, so that they may be replaced.
    """
    native = compact and placement.precision == "native"
    compact = compact and placement.device == "cpu" and placement.dtype == torch.float32
    model, report = kind.from_pretrained(
        files.folder,
        dtype="auto" if compact else placement.dtype,
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
    )
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise ModelMissing(
            f"'{files.name}' lacks weights that this role needs ({missing[0]}): "
            "choose a model made for the role"
        )
    model.eval().requires_grad_(False)
    if compact:
        _compact(model, placement.precision)
    if native:
        linear.arrange_bfloat(model)
    for stack in model.modules():
        if isinstance(stack, nn.ModuleList):
            for layer in stack:
                layer.register_forward_pre_hook(lambda *_: checkpoint())
    return model.to(placement.device)


def _compact(model: Any, precision: Precision) -> None:
    for name in [name for name, layer in model.named_modules() if type(layer) is nn.Linear]:
        checkpoint()
        layer = model.get_submodule(name)
        inner = name != "lm_head"  # rounded logits would move the probabilities by a percent
        int8 = precision == "int8" and _bears_int8(model, name)
        options = {"int8": int8, "rounding": precision != "full" and inner}
        if replacement := linear.compact(layer.weight, layer.bias, **options):
            model.set_submodule(name, replacement)
            _page_out(layer.weight)
    model.float()


def _bears_int8(model: Any, layer: str) -> bool:
    """A decoder's inputs, and fc2's, have a few huge values, beside which 8 bits lose the rest."""
    return not model.can_generate() or (".vision_model." in layer and not layer.endswith("fc2"))


def _page_out(weight: Any) -> None:
    """Drop a copied weight's pages of the mapped file, which would add a third to the peak."""
    if sys.platform == "linux":
        start = ctypes.c_void_p(weight.data_ptr() // mmap.PAGESIZE * mmap.PAGESIZE)
        ctypes.CDLL(None).madvise(start, ctypes.c_size_t(weight.nbytes), _MADV_PAGEOUT)
