"""Chooses the back end that fits the detector's name."""

from wayside.core.settings import Settings
from wayside.tools.detect.detector import Detector


def load_detector(settings: Settings) -> Detector:
    from wayside.tools.detect.lite import LiteDetector

    return LiteDetector(settings)


def detector_fingerprint(settings: Settings) -> str:
    """Changes when the detector or what it was taught changes."""
    taught = sorted(path.stem for path in (settings.kb / "detector").glob("*.safetensors")) if settings.kb else []
    return " ".join([settings.model("detector"), *taught])
