"""A Dask cluster as joblib's back end."""

from collections.abc import Iterator
from contextlib import contextmanager

import joblib

from mipll.extras import needing

TIMEOUT_SECONDS = 10


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Send joblib's work to the scheduler at an address such as tcp://127.0.0.1:8786."""
    with needing("distributed", "cluster", "runs on a cluster"):
        from distributed import Client
    try:
        client = Client(address, timeout=TIMEOUT_SECONDS)
    except OSError as error:
        raise ValueError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        if any(threads != 1 for threads in client.nthreads().values()):
            raise ValueError("runs in one process would share a random state: start each worker with --nthreads 1")
        # Workers that wait in a batch queue may take hours to arrive.
        with joblib.parallel_config(backend="dask", wait_for_workers_timeout=7 * 24 * 3600):
            yield
