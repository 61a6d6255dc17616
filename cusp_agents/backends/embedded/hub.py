"""Finding a model's files: in a folder, in the Hugging Face cache, or else by download."""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cusp_agents.errors import AccessDenied, ModelMissing
from cusp_agents.support.sync import detached
from cusp_agents.support.text import one_line

_SMALL_FILES = (".json", ".jinja", ".txt", ".model", ".tiktoken")
_TOKENIZERS = ("tokenizer.json", "tokenizer.model", "vocab.json", "vocab.txt", "spm.model")

_downloading = threading.Lock()


@dataclass(frozen=True)
class Checkpoint:
    """A model's files on disk. A folder of the user's own has no revision."""

    name: str
    folder: Path
    revision: str | None = None


async def fetch(name: str, revision: str | None = None) -> Checkpoint:
    """The files of model `name`. A model that is cached whole needs no network."""
    return await detached(lambda: _locate(name, revision))


def _locate(name: str, revision: str | None) -> Checkpoint:
    folder = Path(name).expanduser()
    if folder.is_dir() or name.startswith((".", "/", "~")):
        if not _is_whole(folder):
            raise ModelMissing(
                f"'{name}' holds no model: give a folder with config.json, a tokenizer "
                "and safetensors weights"
            )
        return Checkpoint(name, folder.resolve())
    with _downloading:
        folder = _cached(name, revision) or _download(name, revision)
    return Checkpoint(name, folder, folder.name)


def _weight_files(folder: Path) -> list[str]:
    """The files that hold the weights, whatever the index calls them; none if it is damaged."""
    if not (index := folder / "model.safetensors.index.json").is_file():
        return ["model.safetensors"]
    try:
        return sorted(set(map(str, json.loads(index.read_bytes())["weight_map"].values())))
    except (ValueError, KeyError, TypeError, AttributeError):
        return []


def _is_whole(folder: Path) -> bool:
    weights = _weight_files(folder)
    has_tokenizer = any((folder / file).is_file() for file in _TOKENIZERS)
    has_rest = all((folder / file).is_file() for file in ("config.json", *weights))
    return bool(weights) and has_tokenizer and has_rest


def _cached(name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json", revision=revision)
    except ValueError:
        raise ModelMissing(
            f"'{name}' is neither a folder nor a Hugging Face model: write owner/name"
        ) from None
    if isinstance(config, str) and _is_whole(Path(config).parent):
        return Path(config).parent
    return None


def needed_files(listing: Sequence[str]) -> list[str]:
    """What to download of a repository before its weights; nothing if it has none to load."""
    top = sorted(file for file in listing if "/" not in file)
    small = [file for file in top if file.endswith(_SMALL_FILES) and "train" not in file]
    return small if {"model.safetensors", "model.safetensors.index.json"} & set(top) else []


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download, list_repo_files
    from huggingface_hub.errors import (
        GatedRepoError,
        RepositoryNotFoundError,
        RevisionNotFoundError,
    )

    from cusp_agents.backends.embedded.progress import progress_bar

    def get(file: str) -> Path:
        bar = progress_bar(name, file)
        return Path(hf_hub_download(name, file, revision=revision, tqdm_class=bar))

    try:
        listing = list_repo_files(name, revision=revision)
        paths = [get(file) for file in needed_files(listing)]
        # Weights come last: having them means having the rest.
        weights = _weight_files(paths[0].parent) if paths else []
        weights = weights if set(weights) <= set(listing) else []
        for file in weights:
            get(file)
    except GatedRepoError as error:
        raise AccessDenied(
            f"the model '{name}' is gated: accept its terms on Hugging Face and set HF_TOKEN"
        ) from error
    except RevisionNotFoundError as error:
        raise ModelMissing(f"'{name}' has no revision '{revision}': correct it") from error
    except RepositoryNotFoundError as error:
        raise ModelMissing(
            f"Hugging Face has no model '{name}': check the name, or set HF_TOKEN if it is private"
        ) from error
    except Exception as error:  # the client's transport errors share no base class
        raise ModelMissing(
            f"cannot download '{name}' ({one_line(str(error))[:160]}): "
            "check the name, the connection and the free disk space"
        ) from error
    if not weights:
        raise ModelMissing(f"'{name}' has no safetensors weights: choose a model that has them")
    return paths[0].parent
