"""The paper's figures, to print beside ours. Nothing is computed from them."""

# Table 1: period and concentration.
SPECTRA = {
    "ETTh1": (24, 0.136),
    "ETTh2": (960, 0.082),
    "ETTm1": (96, 0.160),
    "ETTm2": (96, 0.089),
    "Weather": (144, 0.198),
    "ECL": (24, 0.602),
    "Traffic": (24, 0.310),
}
# Tables A2 and A3: the period tile's MSE and MAE, by horizon.
TILE = {
    "ETTh1": {96: (0.513, 0.434), 336: (0.651, 0.501)},
    "ETTh2": {96: (0.391, 0.380), 336: (0.532, 0.466)},
    "ETTm1": {96: (0.427, 0.388), 336: (0.500, 0.427)},
    "ETTm2": {96: (0.264, 0.301), 336: (0.377, 0.371)},
    "Weather": {96: (0.318, 0.289), 336: (0.383, 0.331)},
    "ECL": {96: (0.352, 0.357), 336: (0.372, 0.371)},
    "Traffic": {96: (0.519, 0.300), 336: (0.542, 0.306)},
}
# Table A8: Chronos-Bolt base's MSE at window 12 and horizon 96.
ZERO_SHOT_POINT = ("amazon/chronos-bolt-base", 12, 96)
ZERO_SHOT = {
    "ETTh1": 0.775,
    "ETTh2": 0.355,
    "ETTm1": 1.133,
    "ETTm2": 0.248,
    "Weather": 0.235,
    "ECL": 0.743,
    "Traffic": 1.282,
}
