"""Loads Ultralytics weights, with the library's analytics, loggers and installer switched off."""

import os
import shutil
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from PIL import Image
from platformdirs import user_cache_path

from wayside.core.errors import WaysideError
from wayside.models.runtime import loading


@cache
def import_ultralytics() -> ModuleType:
    # A folder of its own, so that the user's own Ultralytics settings neither apply nor change.
    folder = user_cache_path("wayside")
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0", YOLO_CONFIG_DIR=str(folder))
    os.environ.setdefault("ULTRALYTICS_SAFE_LOAD", "1")  # a .pt file is a pickle
    os.environ.pop("ULTRALYTICS_API_KEY", None)  # with it, training would be streamed to their platform
    open_image = Image.open
    try:
        import ultralytics
    except ImportError as error:
        raise WaysideError(
            f'Ultralytics cannot be imported ({error}). Run `pip install ".[yolo]"` in Wayside\'s folder.'
        ) from error
    Image.open = open_image  # Ultralytics's stand-in turns a broken image into an ImportError
    import matplotlib

    reporters = ("sync", "clearml", "comet", "dvc", "mlflow", "raytune", "tensorboard", "wandb")
    ultralytics.settings.update(dict.fromkeys(reporters, False))
    # The trainer downloads these fonts unless they are there, even when it draws nothing.
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):
        path = ultralytics.utils.USER_CONFIG_DIR / font
        if not path.exists():
            shutil.copyfile(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), path)
    return ultralytics


def load_yolo(name: str) -> Any:
    if not Path(name).exists():
        raise WaysideError(f"{name}: no such file. Download or train the weights, and give their path.")
    with loading(name):
        try:
            return import_ultralytics().YOLO(name)
        except TypeError as error:  # how Ultralytics reports a file that is not a checkpoint
            raise ValueError(str(error)) from error
