"""Checkpoints with random weights, small enough to be made by a test and to need no download."""

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

SPECIAL = ["<end>", "<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]
TEXT = "{% for m in messages %}{{ m.role }}: {{ m.content }}<end>{% endfor %}assistant:"
PARTS = TEXT.replace(
    "{{ m.content }}", "{% for part in m.content %}{{ part.text or '<image>' }}{% endfor %}"
)
SIZES = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2}
SIZES |= {"num_attention_heads": 4, "initializer_range": 0.1}


def byte_tokenizer():
    tokens = SPECIAL + sorted(pre_tokenizers.ByteLevel.alphabet())
    inner = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, []))
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = decoders.ByteLevel()
    inner.add_special_tokens(SPECIAL)
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=inner, eos_token="<end>", pad_token="<end>", chat_template=TEXT
    )


def write_checkpoints(folder):
    """Write `llm`, `vlm`, `nli`, and `other`, a chat model that only the general engine runs."""
    torch.manual_seed(0)
    tokenizer = byte_tokenizer()
    text = SIZES | {"vocab_size": len(tokenizer), "eos_token_id": 0, "pad_token_id": 0}
    llama = hf.LlamaConfig(**text, num_key_value_heads=2)
    vision = SIZES | {"image_size": 32, "patch_size": 8}
    vlm = hf.Idefics3Config(
        text_config=llama, vision_config=vision, image_token_id=1, scale_factor=2, pad_token_id=0
    )
    size = {"longest_edge": 32}
    images = hf.Idefics3ImageProcessorPil(size=size, max_image_size=size, do_image_splitting=False)
    labels = {0: "contradiction", 1: "entailment"}
    made = {
        "llm": (hf.LlamaForCausalLM(llama), tokenizer),
        "other": (hf.GPTNeoXForCausalLM(hf.GPTNeoXConfig(**text)), tokenizer),
        "nli": (
            hf.BertForSequenceClassification(hf.BertConfig(**text, id2label=labels)),
            tokenizer,
        ),
        "vlm": (
            hf.Idefics3ForConditionalGeneration(vlm),
            hf.Idefics3Processor(images, byte_tokenizer(), image_seq_len=4, chat_template=PARTS),
        ),
    }
    for name, (model, processor) in made.items():
        model.to(torch.bfloat16).save_pretrained(folder / name)
        processor.save_pretrained(folder / name)
    return folder
