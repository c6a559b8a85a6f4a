"""The experiment `kinship`: passages of a story, their frozen features, and the networks on them."""

from mipll.experiments.kinship.experiment import Settings, data_checksum, run

__all__ = ["Settings", "data_checksum", "run"]
