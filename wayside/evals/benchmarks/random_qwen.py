"""Qwen3-VL with random weights, made offline. It computes like the real one, and knows nothing."""

from typing import Any

import torch

from wayside.knowledge_base.questions import question_about
from wayside.knowledge_base.schema import load_schema
from wayside.models.runtime import device, precision
from wayside.models.vlm_local import LocalVlm

# Width, width of the feed-forward layers, layers and attention heads: of the language model, then of the vision tower.
SIZES = {
    "tiny": ((64, 128, 3, 4), (32, 64, 4, 2)),
    "2B": ((2048, 6144, 28, 16), (1024, 4096, 24, 16)),
    "4B": ((2560, 9728, 36, 32), (1024, 4096, 24, 16)),
    "8B": ((4096, 12288, 36, 32), (1152, 4304, 27, 16)),
}
VOCABULARY = 151_936
SPECIAL_TOKENS = ["<|im_start|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{% for part in message.content %}"
    "{{ '<|vision_start|><|image_pad|><|vision_end|>' if part.type == 'image' else part.text }}"
    "{% endfor %}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def random_qwen(size: str) -> LocalVlm:
    from transformers import AutoModelForImageTextToText, Qwen3VLConfig

    vlm = LocalVlm(f"Qwen3-VL-{size} with random weights")
    vlm.processor = _processor()
    tokenizer, tiny = vlm.processor.tokenizer, size == "tiny"
    (width, inner, layers, heads), (patch_width, patch_inner, depth, patch_heads) = SIZES[size]
    text = {
        "vocab_size": len(tokenizer) if tiny else VOCABULARY,
        "hidden_size": width,
        "intermediate_size": inner,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": 2 if tiny else 8,
        "head_dim": 16 if tiny else 128,
        "initializer_range": 0.15 if tiny else 0.02,
        "rope_parameters": {
            "rope_type": "default",
            "rope_theta": 5e6,
            "mrope_section": [4, 2, 2] if tiny else [24, 20, 20],
        },
    }
    vision = {
        "hidden_size": patch_width,
        "intermediate_size": patch_inner,
        "depth": depth,
        "num_heads": patch_heads,
        "out_hidden_size": width,
        "deepstack_visual_indexes": [depth * quarter // 4 - 1 for quarter in (1, 2, 3)],
    }
    names = ("vision_start_token_id", "vision_end_token_id", "image_token_id", "video_token_id")
    config = Qwen3VLConfig(
        text_config=text, vision_config=vision, **{name: getattr(vlm.processor, name) for name in names}
    )
    torch.manual_seed(0)
    with device():
        vlm.model = AutoModelForImageTextToText.from_config(
            config, dtype=precision(), attn_implementation="sdpa"
        ).eval()
    vlm.model.generation_config.update(eos_token_id=tokenizer.eos_token_id, pad_token_id=tokenizer.pad_token_id)
    return vlm


def _processor() -> Any:
    """The tokenizer is trained on the shipped questions, so that a word is about one token, as in the real one."""
    import transformers

    texts = [
        f'user assistant {question_about(category, name, attribute).text}\n{{"{name}": "{value}", "{name}": "{value}"}}'
        for category, kind in load_schema().categories.items()
        for name, attribute in kind.attributes.items()
        for value in attribute.values
    ]
    blank = transformers.Qwen2Tokenizer(eos_token="<|im_end|>")
    tokenizer = blank.train_new_from_iterator([texts], 2000, new_special_tokens=SPECIAL_TOKENS, show_progress=False)
    halves = [0.5, 0.5, 0.5]
    pictures = transformers.Qwen2VLImageProcessor(patch_size=16, image_mean=halves, image_std=halves)
    return transformers.Qwen3VLProcessor(pictures, tokenizer, transformers.Qwen3VLVideoProcessor(), CHAT_TEMPLATE)
