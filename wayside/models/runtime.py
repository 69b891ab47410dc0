"""Where models run, in what precision, and how a failure to load one is reported."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from wayside.core.errors import WaysideError


@cache
def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@cache
def precision() -> torch.dtype:
    """bfloat16 only where the hardware has it: emulated, it is slower than float32."""
    if device().type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Wraps the loading of a model: quiet, and with a one-line error."""
    # transformers would otherwise ask the hub to convert a checkpoint, from a background thread.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise WaysideError(
            f"{name}: the model cannot be loaded ({cause}). Check its name and the connection to the model hub, "
            "or give a folder that holds it."
        ) from error
