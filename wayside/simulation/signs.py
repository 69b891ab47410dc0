"""The faces that a simulated sign can have."""

from typing import NamedTuple


class Face(NamedTuple):
    type: str
    color: str
    shape: str
    aspect: float = 1.0  # height over width
    scale: float = 1.0  # of its width, against a round sign's
    legend: str = ""


FACES = {
    "stop": Face("prohibit", "red", "octagon", legend="STOP"),
    "no_entry": Face("prohibit", "red", "circle"),
    "speed_30": Face("prohibit", "red", "circle", legend="30"),
    "speed_50": Face("prohibit", "red", "circle", legend="50"),
    "no_parking": Face("prohibit", "red", "circle", legend="P"),
    "speed_limit": Face("prohibit", "white", "square", 1.25, 0.9, "SPEED\nLIMIT\n25"),
    "danger": Face("warning", "red", "triangle", 0.88, 1.15, "!"),
    "crossroads": Face("warning", "red", "triangle", 0.88, 1.15, "✚"),
    "bend": Face("warning", "yellow", "diamond", 1.0, 1.25, "↱"),
    "crossing": Face("warning", "yellow", "diamond", 1.0, 1.25),
    "ahead_only": Face("mandatory", "blue", "circle", legend="⬆"),
    "turn_left": Face("mandatory", "blue", "circle", legend="⬅"),
    "keep_right": Face("mandatory", "blue", "circle", legend="⬊"),
    "parking": Face("guide", "blue", "square", 1.0, 0.9, "P"),
    "one_way": Face("guide", "blue", "square", 1.35, 0.75, "⬆"),
    "direction": Face("guide", "green", "square", 0.6, 1.5, "Centre ⬆\nStation ➡"),
    "distance": Face("other", "white", "square", 0.5, 0.95, "200 m"),
    "hours": Face("other", "white", "square", 0.6, 0.9, "Mon-Fri\n8 - 18"),
}
PLATE_FACES = [name for name, face in FACES.items() if face.type == "other"]
MAIN_FACES = [name for name in FACES if name not in PLATE_FACES]
