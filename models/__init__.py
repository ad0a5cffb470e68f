"""T5, the writer and the reader: text and tensors in and out."""

import os

# Both libraries would otherwise report home, and nothing here calls out unless it is asked to.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
