"""Names for the array types."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

# numpy's stubs lose the dtype in most arithmetic, so these names inform the reader more than the checker.
Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[Any]
Strings: TypeAlias = NDArray[Any]
Pixels: TypeAlias = NDArray[Any]  # height x width x 3, RGB, uint8
