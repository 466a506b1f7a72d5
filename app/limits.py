"""Fixed limits on input. Those that an operator can change are in `app.settings`."""

MAX_ID_BYTES = 2048
MAX_SERIES_A_REQUEST = 10_000
MAX_READINGS_A_REQUEST = 2_000_000
MAX_READINGS_A_PAGE = 100_000
MAX_BLOCKS_A_REQUEST = 250_000  # stretches of 32 slots that one request's readings fall in
MAX_FORECAST_NUMBERS = 20_000_000  # series x steps x rows in one answer
# Series x steps past the 64th in one request. A backbone makes those in many more passes.
MAX_LONG_STEPS = 64_000
MAX_CONTEXT = 8192
MAX_HORIZON = 1024
MAX_STEP = 31 * 86_400
MAX_QUANTILES = 99
MAX_THRESHOLDS = 16
MAX_EXCLUSIONS = 1000
MAX_SOURCES = 10_000
MAX_MAGNITUDE = 1e30
EARLIEST_TIME = -2_208_988_800  # 1900-01-01
MAX_SECONDS_AHEAD = 86_400
# A series that nobody has written to for this long no longer counts as live.
IDLE_SECONDS = 6 * 3600
# A corrector that was fitted on erased readings is out of use this long after the erasure.
ERASURE_DEADLINE_SECONDS = 3600
