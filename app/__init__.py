"""The forecasting service."""

import os

# Both libraries report home unless told not to before they are imported.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
