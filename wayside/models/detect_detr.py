"""DETR with a ResNet, arranged for speed on a CPU, and giving out the features that it computes on the way."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from wayside.core.arrays import Floats, Pixels
from wayside.models.runtime import device, loading, precision

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)
STRIDES = (8, 16, 32, 32)


def mixed_precision() -> torch.autocast:
    """Matrix products in bfloat16 where the hardware has it, and the rest in float32."""
    return torch.autocast(device().type, torch.bfloat16, enabled=precision() == torch.bfloat16)


def corners(boxes: Tensor, image: Pixels) -> Floats:
    """Pixels x1, y1, x2, y2 from centres and sizes in shares of the image."""
    centres, sizes = boxes.chunk(2, dim=1)
    shares = torch.cat([centres - sizes / 2, centres + sizes / 2], dim=1).clamp(0, 1)
    return shares.cpu().numpy() * (image.shape[1::-1] * 2)


@dataclass(frozen=True)
class Sight:
    """What DETR makes of one image."""

    maps: list[Tensor]  # (1, channels, rows, columns) at STRIDES: three of the ResNet's, then the encoder's
    probabilities: Floats  # (queries, labels); what is missing from 1 is "no object"
    xyxy: Floats


class Detr:
    def __init__(self, name: str) -> None:
        with loading(name):
            from transformers import AutoModelForObjectDetection

            self._model = AutoModelForObjectDetection.from_pretrained(name).to(device()).requires_grad_(False)
            self._resnet = self._model.model.backbone.model
            if not hasattr(self._resnet, "layer4"):
                raise ValueError("its backbone is not a timm ResNet")
        config = self._model.config
        self.name = name
        self.channels: list[int] = [*self._model.model.backbone.intermediate_channel_sizes[-3:], config.d_model]
        self.labels: list[str] = [config.id2label[index] for index in range(config.num_labels)]
        _fold_batch_norms(self._resnet)
        # Layer norms, positions and the box head stay in float32: in bfloat16 a box would move in steps of 4 pixels.
        for module in self._model.model.modules():
            if isinstance(module, nn.Conv2d | nn.Linear):
                module.to(precision()).to(memory_format=torch.channels_last)

    @torch.no_grad()
    def see(self, image: Pixels) -> Sight:
        """Runs on the image at the size that it has."""
        pixels = torch.tensor(image, device=device()).float()
        pixels = pixels.sub_(pixels.new_tensor(IMAGENET_MEAN)).div_(pixels.new_tensor(IMAGENET_STD))
        maps = self._resnet_maps(pixels.to(precision())[None].permute(0, 3, 1, 2))
        encoded, queries = self._transform(maps[-1])
        xyxy = corners(self._model.bbox_predictor(queries).sigmoid(), image)
        probabilities = self._model.class_labels_classifier(queries).softmax(dim=1)[:, :-1]
        return Sight([*maps, encoded], probabilities.cpu().numpy(), xyxy)

    def _resnet_maps(self, pixels: Tensor) -> list[Tensor]:
        net = self._resnet
        maps = [net.layer2(net.layer1(net.maxpool(net.conv1(pixels)).relu_()))]  # pooled first: a quarter of the work
        for layer in (net.layer3, net.layer4):
            maps.append(layer(maps[-1]))
        return maps

    def _transform(self, deepest: Tensor) -> tuple[Tensor, Tensor]:
        """The encoder's map and the decoder's queries."""
        detr = self._model.model
        positions = detr.position_embedding(shape=deepest.shape, device=device(), dtype=torch.float32)
        positions = positions.flatten(2).transpose(1, 2)
        tokens = detr.input_projection(deepest).flatten(2).transpose(1, 2).float()
        slots = detr.query_position_embeddings.weight[None]
        with mixed_precision():
            encoded = detr.encoder(inputs_embeds=tokens, spatial_position_embeddings=positions).last_hidden_state
            queries = detr.decoder(
                inputs_embeds=torch.zeros_like(slots),
                encoder_hidden_states=encoded,
                spatial_position_embeddings=positions,
                object_queries_position_embeddings=slots,
            ).last_hidden_state
        return encoded.to(precision()).transpose(1, 2).unflatten(2, deepest.shape[2:]), queries[0].float()


def _fold_batch_norms(module: nn.Module) -> None:
    """Moves each frozen batch norm into the convolution before it."""
    before: Any = None
    for name, child in list(module.named_children()):
        if isinstance(before, nn.Conv2d) and hasattr(child, "running_var"):
            norm: Any = child
            before.weight, before.bias = fuse_conv_bn_weights(
                before.weight, before.bias, norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias
            )
            setattr(module, name, nn.Identity())
        _fold_batch_norms(child)
        before = child


@cache
def load_detr(name: str) -> Detr:
    return Detr(name)
