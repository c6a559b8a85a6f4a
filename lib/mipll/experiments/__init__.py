"""Grids of settings in, one record per run out. Run one with `python -m mipll.experiments GRID`.

An experiment is a module here with a frozen dataclass `Settings` and a function `run(settings, cache) -> Outcome`.
One that can train several runs as one model also has `stack_key(settings)` and `run_stacked(settings)`.
"""
