"""The one exception that users see."""


class WaysideError(Exception):
    """A fault that the user can mend. Its message is one line: the file, the cause and the remedy."""


class UnreadableImage(WaysideError):
    """An image is absent or cannot be decoded. A run skips the frame and counts it."""
