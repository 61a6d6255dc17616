"""Processors for text and pictures alone. Those for video need torchvision, and we send none."""

from pathlib import Path
from typing import Any

from transformers import PROCESSOR_MAPPING, AutoProcessor, Idefics3Processor, ProcessorMixin


class _WithoutVideo(ProcessorMixin):  # type: ignore[misc]
    """Stands between a family's processor and their common base, and keeps video from that."""

    def __init__(self, *parts: Any, video_processor: None = None, **settings: Any) -> None:
        super().__init__(*(part for part in parts if part is not None), **settings)

    @classmethod
    def get_attributes(cls) -> list[str]:
        return [name for name in super().get_attributes() if name != "video_processor"]

    @classmethod
    def from_dict(cls, processor_dict: dict[str, Any], **settings: Any) -> Any:
        return super().from_dict(processor_dict | {"video_processor": None}, **settings)


class PlainPixtralProcessor(ProcessorMixin):  # type: ignore[misc]
    """Mistral 3's processor, whose own module cannot be imported without torchvision.

    transformers picks Mistral's tokenizer by finding "PixtralProcessor" in the class's name.
    """

    image_token = "[IMG]"

    def __init__(
        self,
        image_processor: Any,
        tokenizer: Any,
        patch_size: int = 16,
        spatial_merge_size: int = 1,
        chat_template: str | None = None,
    ) -> None:
        super().__init__(image_processor, tokenizer, chat_template=chat_template)
        self._cell = patch_size * spatial_merge_size  # the side of what one token stands for
        self.images_kwargs = {"patch_size": self._cell}

    def replace_image_token(self, image_inputs: Any, image_idx: int, **_: Any) -> str:
        """A token for each cell of a picture, row by row."""
        rows, columns = (int(side) // self._cell for side in image_inputs["image_sizes"][image_idx])
        return "[IMG_BREAK]".join([self.image_token * columns] * rows) + "[IMG_END]"


# SmolVLM2's own processor is Idefics3's with video added, which it cannot be built without.
_STAND_INS = {"mistral3": PlainPixtralProcessor, "smolvlm": Idefics3Processor}


def load_processor(folder: Path, config: Any) -> Any:
    """The processor of the vision-language model in `folder`."""
    kind = _STAND_INS.get(config.model_type, AutoProcessor)
    own = PROCESSOR_MAPPING.get(type(config), None) if kind is AutoProcessor else None
    if own and "video_processor" in own.get_attributes():
        kind = type(own.__name__, (own, _WithoutVideo), {})
    return kind.from_pretrained(folder, trust_remote_code=False)
