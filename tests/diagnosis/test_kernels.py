import copy

import pytest
import torch
from transformers import SiglipConfig, SiglipModel

from wayside.models.kernels import quicken


@pytest.mark.parametrize("padded", [False, True])
def test_quicker_kernels_give_what_float32_gives_up_to_rounding(monkeypatch, padded):
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: False)
    monkeypatch.setattr("wayside.models.kernels.SCORES_AT_ONCE", 5 * 20 * 20)
    torch.manual_seed(0)
    tower = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    exact = SiglipModel(SiglipConfig(text_config=tower, vision_config=tower)).eval()
    quick = copy.deepcopy(exact).bfloat16()
    quicken(quick)
    assert quick.config.vision_config._attn_implementation == "by_products"
    patches = torch.randn(3, 20, 64)
    mask = (torch.arange(20) < 12).expand(3, 1, 20, 20) if padded else None
    wanted = exact.vision_model.encoder(patches, mask).last_hidden_state
    got = quick.vision_model.encoder(patches.bfloat16(), mask).last_hidden_state
    assert (got - wanted).norm() < 0.02 * wanted.norm()
