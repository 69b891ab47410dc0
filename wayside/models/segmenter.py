"""The outline of the thing in a box (SAM 2.1 by default)."""

from functools import cached_property
from typing import Any

import torch

from wayside.core.arrays import Floats, Mask, Pixels
from wayside.models.runtime import device, loading, precision


class Segmenter:
    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        with loading(self.name):
            # The Auto classes give this checkpoint's video tracker, which takes no single image.
            from transformers import Sam2Model, Sam2Processor

            model = Sam2Model.from_pretrained(self.name, dtype=precision())
            return Sam2Processor.from_pretrained(self.name), model.to(device()).eval()

    def mask(self, image: Pixels, xyxy: Floats) -> Mask:
        """True on the thing; of the image's height and width."""
        processor, model = self._parts
        inputs = processor(
            images=image, input_boxes=[[xyxy.tolist()]], input_data_format="channels_last", return_tensors="pt"
        ).to(device())
        with torch.inference_mode():
            output = model(inputs.pixel_values.to(precision()), input_boxes=inputs.input_boxes, multimask_output=False)
        return processor.post_process_masks(output.pred_masks.float().cpu(), [image.shape[:2]])[0][0, 0].numpy()
