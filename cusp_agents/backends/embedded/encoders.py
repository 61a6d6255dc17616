"""Models that read a text whole, for the judges: an NLI classifier and a sentence embedder."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from cusp_agents.backends.embedded.chat import Escaper
from cusp_agents.backends.embedded.hub import Checkpoint
from cusp_agents.backends.embedded.loading import Placement, load_model, placement_warnings, reading
from cusp_agents.backends.embedded.options import LoadOptions
from cusp_agents.errors import ModelMissing
from cusp_agents.records import ModelInfo

_BATCH_TOKENS = {"cpu": 512}
_GPU_BATCH_TOKENS = 16_384
_READS_FIRST_TOKEN = ("bert", "roberta", "xlm-roberta")
_COMPACT = ("bart", "bert", "deberta-v2", "distilbert", "mpnet", "roberta", "xlm-roberta")


class _Encoder:
    def __init__(self, kind: Any, files: Checkpoint, placement: Placement) -> None:
        with reading(files):
            config = AutoConfig.from_pretrained(files.folder, trust_remote_code=False)
            self._tokenizer = AutoTokenizer.from_pretrained(files.folder, trust_remote_code=False)
            self._model = load_model(kind, files, placement, compact=config.model_type in _COMPACT)
        self._escape = Escaper(self._tokenizer)
        self._files = files
        self._device = placement.device
        positions = getattr(config, "max_position_embeddings", 2**20)
        offset = 2 if "roberta" in config.model_type or config.model_type == "mpnet" else 0
        self.limit: int = min(self._tokenizer.model_max_length, positions - offset)

    def describe(self, options: LoadOptions) -> ModelInfo:
        """What this model is, given the options that it was loaded with."""
        return ModelInfo(
            backend="embedded",
            model=self._files.name,
            revision=self._files.revision,
            vision=False,
            warnings=placement_warnings(options),
        )

    def _batches(self, *columns: Sequence[str]) -> Iterator[tuple[list[int], Any]]:
        """Rows of like length, with their indices. A row past the limit is left out."""
        texts = [[self._escape(text) for text in column] for column in columns]
        encoded = self._tokenizer(*texts, verbose=False)
        lengths = [len(tokens) for tokens in encoded["input_ids"]]
        rows = [row for row, length in enumerate(lengths) if length <= self.limit]
        rows.sort(key=lengths.__getitem__, reverse=True)
        budget = _BATCH_TOKENS.get(self._device, _GPU_BATCH_TOKENS)
        while rows:
            longest = lengths[rows[0]]
            batch = rows[: max(1, budget // longest)]
            if self._device == "cpu":  # where padding costs as much as text
                batch = [row for row in batch if lengths[row] >= 0.75 * longest]
            rows = rows[len(batch) :]
            chosen = {name: [values[row] for row in batch] for name, values in encoded.items()}
            padded = self._tokenizer.pad(chosen, return_tensors="pt", verbose=False)
            yield batch, padded.to(self._device)


class Classifier(_Encoder):
    """An NLI model."""

    def __init__(self, files: Checkpoint, placement: Placement) -> None:
        super().__init__(AutoModelForSequenceClassification, files, placement)
        labels = self._model.config.id2label
        found = [index for index, name in labels.items() if name.lower().startswith("entail")]
        if len(found) != 1:
            raise ModelMissing(f"'{files.name}' has no label 'entailment': choose an NLI model")
        self._entailment = int(found[0])
        if self._model.config.model_type in _READS_FIRST_TOKEN:
            # After the last attention, no token but the first can reach the result.
            tail = self._model.base_model.encoder.layer[-1].attention.output
            tail.register_forward_pre_hook(lambda _, given: tuple(each[:, :1] for each in given))

    def entailment(self, pairs: Sequence[tuple[str, str]]) -> list[float | None]:
        """The probability that each premise entails its hypothesis; None for an over-long pair."""
        scores: dict[int, float] = {}
        with torch.inference_mode():
            for rows, inputs in self._batches(*zip(*pairs, strict=True)):
                shares = self._model(**inputs).logits.float().softmax(-1)
                scores.update(zip(rows, shares[:, self._entailment].tolist(), strict=True))
        return [scores.get(row) for row in range(len(pairs))]


class Embedder(_Encoder):
    """A sentence embedding model, read by the mean of its tokens."""

    def __init__(self, files: Checkpoint, placement: Placement) -> None:
        super().__init__(AutoModel, files, placement)

    def embed(self, texts: Sequence[str]) -> list[Any]:
        """A numpy vector of length 1 for each text; None for an over-long one."""
        vectors: dict[int, Tensor] = {}
        with torch.inference_mode():
            for rows, inputs in self._batches(texts):
                hidden = self._model(**inputs).last_hidden_state.float()
                totals = (hidden * inputs["attention_mask"][..., None]).sum(1)
                units = torch.nn.functional.normalize(totals).cpu().numpy()
                vectors.update(zip(rows, units, strict=True))
        return [vectors.get(row) for row in range(len(texts))]


load_classifier = cache(Classifier)
load_embedder = cache(Embedder)
