"""Follows a training run step by step, and finds what is wrong with it.

`torch/` and `logged` measure, and `monitor` reads the values once a step. `anomalies` judges each
series against its `baselines`. `facts` tracks what the audits find, which needs no threshold. Both
give `findings`, which `display` shows beside the `history`.
"""
