from pathlib import Path

from mipll import recheck
from mipll.grids import load_grids

ROOT = Path(__file__).parents[2]


def test_the_copy_has_every_core_run_on_a_new_seed_and_none_of_its_records(tmp_path):
    for _ in range(2):  # as after an interruption
        recheck.prepare(ROOT, tmp_path, 1000)
    before, after = (load_grids(root / "params.yaml") for root in (ROOT, tmp_path))
    for name, grid in before.items():
        shift = 1000 * grid.staged
        assert after[name].named() == [
            run | {"seed": run["seed"] + shift} if "seed" in run else run for run in grid.named()
        ]
    assert not (tmp_path / "results/records/sum2").exists()
    assert (tmp_path / "results/records/mitigation_max").is_dir()
