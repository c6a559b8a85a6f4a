"""The experiment `vqa`: questions about scenes, perception with Datalog, and two neural baselines."""

from mipll.experiments.vqa.experiment import Settings, data_checksum, run

__all__ = ["Settings", "data_checksum", "run"]
