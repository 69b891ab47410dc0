"""Quicker kernels for vision towers that run in bfloat16 on a CPU. Their error stays at that of the rounding."""

from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.activations import GELUTanh

BY_PRODUCTS = "by_products"
SCORES_AT_ONCE = 1 << 20  # about what a core's cache holds


def quicken(model: Any) -> None:
    if model.device.type != "cpu" or model.dtype != torch.bfloat16:
        return
    # torch computes the exact GELU ten times as fast as this approximation, and the two differ by under 0.0005.
    for name, module in list(model.named_modules()):
        if isinstance(module, GELUTanh):
            model.set_submodule(name, torch.nn.GELU())
    # Without AMX, torch's fused attention is no faster in bfloat16 than in float32, though plain products are.
    if not torch.cpu._is_amx_tile_supported():
        model.set_attn_implementation({"vision_config": BY_PRODUCTS})


def _attend(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    scaling: float,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """Takes (images, heads, patches, d) and gives (images, patches, heads, d), as transformers expects."""
    if attention_mask is not None:
        return AttentionInterface()["sdpa"](module, query, key, value, attention_mask, scaling=scaling, **options)
    step = max(SCORES_AT_ONCE // (query.shape[2] * key.shape[2]), 1)
    heads = zip(*(part.flatten(0, 1).split(step) for part in (query * scaling, key, value)), strict=True)
    mixed = torch.cat([(queries @ keys.mT).softmax(-1) @ values for queries, keys, values in heads])
    return mixed.unflatten(0, query.shape[:2]).transpose(1, 2).contiguous(), None


AttentionInterface.register(BY_PRODUCTS, _attend)
AttentionMaskInterface.register(BY_PRODUCTS, AttentionMaskInterface()["sdpa"])
