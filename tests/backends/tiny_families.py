"""Tiny checkpoints of the current vision families, with files laid out as their makers publish.

The processors' files are written out, because transformers cannot save them without torchvision.
"""

import json
import string

import torch
import transformers as hf
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

SIZES = {"hidden_size": 32, "intermediate_size": 64, "initializer_range": 0.2}
LAYERS = SIZES | {"num_hidden_layers": 2, "num_attention_heads": 2}
TEXT = LAYERS | {"num_key_value_heads": 1, "vocab_size": 288, "eos_token_id": 0, "pad_token_id": 0}
TEXT |= {"bos_token_id": None}
MEANS = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}


def template(turn, image, end, opening, first=""):
    return (
        first + "{% for m in messages %}" + turn + "{% for part in m.content %}"
        "{% if part.type == 'image' %}" + image + "{% else %}{{ part.text }}{% endif %}"
        "{% endfor %}" + end + "{% endfor %}" + opening
    )


def byte_level(special):
    tokens = special + sorted(pre_tokenizers.ByteLevel.alphabet())
    tokens += [f"unused{number}" for number in range(TEXT["vocab_size"] - len(tokens))]
    inner = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, []))
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = decoders.ByteLevel()
    inner.add_special_tokens(special)
    return inner


def qwen_files(processor, video, opening=""):
    special = ["<|im_end|>", "<|image_pad|>", "<|video_pad|>", "<|vision_start|>", "<|vision_end|>"]
    shared = MEANS | {"patch_size": 8, "temporal_patch_size": 2, "merge_size": 2}
    shared |= {"processor_class": processor, "size": {"shortest_edge": 256, "longest_edge": 4096}}
    return {
        "tokenizer.json": byte_level([*special, "<|im_start|>", "<|endoftext|>"]),
        "tokenizer_config.json": {"tokenizer_class": "Qwen2Tokenizer", "eos_token": special[0]},
        "preprocessor_config.json": shared | {"image_processor_type": "Qwen2VLImageProcessorFast"},
        "video_preprocessor_config.json": shared | {"video_processor_type": video},
        "chat_template.json": {
            "chat_template": template(
                "<|im_start|>{{ m.role }}\n",
                "<|vision_start|><|image_pad|><|vision_end|>",
                "<|im_end|>\n",
                "<|im_start|>assistant\n" + opening,
            )
        },
    }


QWEN_IDS = {"image_token_id": 1, "video_token_id": 2}
QWEN_IDS |= {"vision_start_token_id": 3, "vision_end_token_id": 4}
QWEN_VISION = SIZES | {"depth": 2, "num_heads": 2, "out_hidden_size": 32, "patch_size": 8}
ROPE = {"rope_type": "default", "mrope_section": [4, 2, 2]}


def qwen2_5_vl():
    files = qwen_files("Qwen2_5_VLProcessor", "Qwen2VLVideoProcessor")
    pictures = files["preprocessor_config.json"]
    del pictures["size"]
    pictures |= {"min_pixels": 256, "max_pixels": 4096}
    pictures |= {"image_processor_type": "Qwen2VLImageProcessor"}
    config = TEXT | QWEN_IDS | {"rope_scaling": {"type": "mrope", "mrope_section": [4, 2, 2]}}
    config["vision_config"] = QWEN_VISION | {"fullatt_block_indexes": [1], "window_size": 32}
    return files | {"config.json": config | {"model_type": "qwen2_5_vl"}}


def qwen3_vl():
    config = QWEN_IDS | {
        "model_type": "qwen3_vl",
        "text_config": TEXT | {"head_dim": 16, "rope_scaling": ROPE | {"mrope_interleaved": True}},
        "vision_config": QWEN_VISION
        | {"deepstack_visual_indexes": [0], "num_position_embeddings": 16},
    }
    return qwen_files("Qwen3VLProcessor", "Qwen3VLVideoProcessor") | {"config.json": config}


def qwen3_5():
    text = TEXT | {"head_dim": 64, "layer_types": ["linear_attention", "full_attention"]}
    text |= {"linear_key_head_dim": 8, "linear_value_head_dim": 8}
    text |= {"linear_num_key_heads": 2, "linear_num_value_heads": 2}
    text |= {"rope_parameters": ROPE | {"partial_rotary_factor": 0.25}}
    vision = QWEN_VISION | {"num_position_embeddings": 16}
    config = QWEN_IDS | {"model_type": "qwen3_5", "text_config": text, "vision_config": vision}
    think = "<think>\n{% if enable_thinking is false %}{{ '\n</think>\n\n' }}{% endif %}"
    files = qwen_files("Qwen3VLProcessor", "Qwen3VLVideoProcessor", think)
    files["chat_template.jinja"] = files.pop("chat_template.json")["chat_template"]
    return files | {"config.json": config}


def gemma4():
    names = {"eos": "<eos>", "image": "<|image|>", "boi": "<|image>", "eoi": "<image|>"}
    names |= {"audio": "<|audio|>", "boa": "<|audio>", "eoa": "<audio|>", "bos": "<bos>"}
    names |= {"pad": "<pad>", "unk": "<unk>", "mask": "<mask>", "sot": "<|turn>", "eot": "<turn|>"}
    names |= {"soc": "<|channel>", "eoc": "<channel|>"}
    special = [*names.values(), "<|video|>"]
    tokens = [*special, "▁", *string.printable.replace(" ", "")]
    tokens += [f"unused{number}" for number in range(TEXT["vocab_size"] - len(tokens))]
    inner = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, []))
    inner.add_special_tokens(special)
    text = TEXT | {"head_dim": 16, "global_head_dim": 16, "sliding_window": 16}
    text |= {"layer_types": ["sliding_attention", "full_attention"], "pad_token_id": 8}
    text |= {"vocab_size_per_layer_input": 288, "hidden_size_per_layer_input": 8}
    vision = LAYERS | {"num_key_value_heads": 2, "head_dim": 16, "patch_size": 4}
    pictures = {"patch_size": 4, "max_soft_tokens": 70, "pooling_kernel_size": 3}
    return {
        "config.json": {
            "model_type": "gemma4",
            "text_config": text,
            "vision_config": vision | {"position_embedding_size": 256},
            **{f"{name}_token_id": special.index(names[name]) for name in list(names)[1:6]},
            "video_token_id": special.index("<|video|>"),
            "initializer_range": 0.2,
        },
        "tokenizer.json": inner,
        "tokenizer_config.json": {"tokenizer_class": "GemmaTokenizer"}
        | {f"{name}_token": token for name, token in names.items()},
        "processor_config.json": {
            "processor_class": "Gemma4Processor",
            "image_seq_length": 70,
            "feature_extractor": {"feature_extractor_type": "Gemma4AudioFeatureExtractor"},
            "image_processor": pictures | {"image_processor_type": "Gemma4ImageProcessor"},
            "video_processor": pictures | {"video_processor_type": "Gemma4VideoProcessor"},
        },
        "chat_template.jinja": template(
            "<|turn>{{ m.role }}\n", "<|image|>", "<turn|>\n", "<|turn>model\n", "<bos>"
        ),
    }


def mistral3():
    special = ["</s>", "[IMG]", "[IMG_BREAK]", "[IMG_END]", "<s>", "[INST]", "[/INST]"]
    pictures = MEANS | {"patch_size": 8, "size": {"longest_edge": 64}}
    return {
        "config.json": {
            "model_type": "mistral3",
            "image_token_index": 1,
            "text_config": TEXT | {"model_type": "ministral3", "head_dim": 16},
            "vision_config": LAYERS | {"model_type": "pixtral", "image_size": 64, "patch_size": 8},
        },
        "tokenizer.json": byte_level([*special, "[THINK]", "[/THINK]"]),
        "tokenizer_config.json": {
            "tokenizer_class": "TokenizersBackend",
            "bos_token": "<s>",
            "eos_token": "</s>",
        },
        "processor_config.json": {
            "processor_class": "PixtralProcessor",
            "patch_size": 8,
            "spatial_merge_size": 2,
            "image_token": "[IMG]",
            "image_break_token": "[IMG_BREAK]",
            "image_end_token": "[IMG_END]",
            "image_processor": pictures | {"image_processor_type": "PixtralImageProcessorFast"},
        },
        "chat_template.jinja": template("[INST]", "[IMG]", "[/INST]", "", "<s>"),
        "consolidated.safetensors": "the same weights, for Mistral's own library",
    }


def smolvlm2():
    special = ["<end_of_utterance>", "<image>", "<fake_token_around_image>", "<global-img>"]
    size, named = {"longest_edge": 32}, {"processor_class": "SmolVLMProcessor"}
    video = {"video_sampling": {"fps": 1, "max_frames": 64, "video_size": size}}
    pictures = MEANS | named | video | {"size": {"longest_edge": 64}, "max_image_size": size}
    chat = template("{{ m.role }}: ", "<image>", "<end_of_utterance>\n", "Assistant:")
    return {
        "config.json": {
            "model_type": "smolvlm",
            "image_token_id": 1,
            "pad_token_id": 0,
            "scale_factor": 2,
            "text_config": TEXT | {"model_type": "llama"},
            "vision_config": LAYERS | {"image_size": 32, "patch_size": 8},
        },
        "tokenizer.json": byte_level([*special, "<|endoftext|>"]),
        "tokenizer_config.json": {"tokenizer_class": "GPT2Tokenizer", "eos_token": special[0]},
        "processor_config.json": named | {"image_seq_len": 4},
        "preprocessor_config.json": pictures | {"image_processor_type": "SmolVLMImageProcessor"},
        "chat_template.json": {"chat_template": chat},
    }


FAMILIES = {
    each.__name__: each for each in (qwen2_5_vl, qwen3_vl, qwen3_5, gemma4, mistral3, smolvlm2)
}
SHARDS = {"qwen3_5": "model.safetensors-0000{}-of-00002.safetensors"}
SHARDS |= dict.fromkeys(["qwen2_5_vl", "mistral3"], "model-0000{}-of-00002.safetensors")


def write(path, content):
    if isinstance(content, Tokenizer):
        content = content.to_str()
    path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")


def write_family(name, folder):
    files = FAMILIES[name]()
    folder.mkdir(parents=True, exist_ok=True)
    write(folder / "config.json", files["config.json"])
    torch.manual_seed(0)
    config = hf.AutoConfig.from_pretrained(folder)
    hf.AutoModelForImageTextToText.from_config(config).bfloat16().save_pretrained(folder)
    for file, content in files.items():
        write(folder / file, content)
    if name in SHARDS:
        shard(folder, SHARDS[name])
    return folder


def shard(folder, pattern):
    weights = load_file(folder / "model.safetensors")
    places = {key: pattern.format(1 + number % 2) for number, key in enumerate(weights)}
    for file in set(places.values()):
        save_file({key: weights[key] for key in places if places[key] == file}, folder / file)
    write(folder / "model.safetensors.index.json", {"metadata": {}, "weight_map": places})
    del weights
    (folder / "model.safetensors").unlink()


def round_to_fp8(folder):
    """Store the decoder's linear layers in eight bits with one scale each, as Ministral 3 does."""
    index = json.loads((folder / "model.safetensors.index.json").read_text())
    for file in set(index["weight_map"].values()):
        weights = {key: value.clone() for key, value in load_file(folder / file).items()}
        for key in [key for key in weights if "language_model" in key and "_proj." in key]:
            scale = weights[key].abs().max() / 448
            weights[key] = (weights[key].float() / scale).clamp(-448, 448).to(torch.float8_e4m3fn)
            weights[key + "_scale_inv"] = scale
            weights[key.replace("weight", "activation_scale")] = torch.ones_like(scale)
        save_file(weights, folder / file)
        index["weight_map"] |= dict.fromkeys(weights, file)
    write(folder / "model.safetensors.index.json", index)
    kept = ["model.vision_tower", "model.multi_modal_projector", "lm_head"]
    fp8 = {"quant_method": "fp8", "activation_scheme": "static", "weight_block_size": None}
    config = json.loads((folder / "config.json").read_text())
    config["quantization_config"] = fp8 | {"modules_to_not_convert": kept}
    write(folder / "config.json", config)
    return folder
