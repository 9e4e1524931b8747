"""Audio files and bytes to 16 kHz mono samples."""

SAMPLE_RATE = 16_000
MIN_SECONDS = 0.05
# An hour's samples take 230 MB.
MAX_SECONDS = 3600
