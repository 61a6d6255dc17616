"""Finding a model's files: in a folder, or on the Hugging Face hub."""

from dataclasses import dataclass
from pathlib import Path

from cusp_agents.errors import ModelMissing
from cusp_agents.support.sync import detached
from cusp_agents.support.text import one_line

_NEEDED = ["*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken", "model*.safetensors"]
_UNNEEDED = ["*/*", "*train*"]


@dataclass(frozen=True)
class Checkpoint:
    """A model's files on disk. A folder of the user's own has no revision."""

    name: str
    folder: Path
    revision: str | None = None


async def fetch(name: str, revision: str | None = None) -> Checkpoint:
    """Find the files of the model `name`, and download those that are not on disk."""
    return await detached(lambda: _locate(name, revision))


def _locate(name: str, revision: str | None) -> Checkpoint:
    folder = Path(name).expanduser()
    if folder.is_dir() or name.startswith((".", "/", "~")):
        files = Checkpoint(name, folder.resolve())
    else:
        folder = _download(name, revision)
        files = Checkpoint(name, folder, folder.name)
    if not any(folder.glob("*.safetensors")):
        raise ModelMissing(
            f"'{name}' holds no model: it needs config.json, a tokenizer and safetensors weights"
        )
    return files


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    try:
        folder = snapshot_download(
            name, revision=revision, allow_patterns=_NEEDED, ignore_patterns=_UNNEEDED
        )
    except Exception as error:  # the client's transport errors share no base class
        raise ModelMissing(
            f"cannot download '{name}' ({one_line(str(error))[:300]}): check the name and the "
            "connection, and set HF_TOKEN if the model is gated or private"
        ) from error
    return Path(folder)
