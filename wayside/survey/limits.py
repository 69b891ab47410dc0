"""The largest inputs that are read. Tables have their own limits in core.tables."""

MAX_MANIFEST_BYTES = 1_000_000
MAX_IMAGE_PIXELS = 150_000_000  # a 16,384 x 8,192 panorama has 134 million
MAX_CLOUD_FILE_POINTS = 4_000_000_000
MAX_UNSTREAMED_POINTS = 50_000_000  # a compressed PCD file can only be unpacked whole
MAX_REACH_M = 1e9  # no coordinate on Earth is this large, even in feet
