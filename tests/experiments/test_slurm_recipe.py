"""The manual's recipe for a cluster, run on this machine's loopback address."""

import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

CHECK = """
import os, socket, ssl
from distributed import Client
with Client(os.environ["MIPLL_SCHEDULER"], timeout=60) as client:
    assert client.submit(abs, -3).result(timeout=60) == 3
    addresses = [client.scheduler.address, *client.scheduler_info()["workers"]]
stranger = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
stranger.check_hostname, stranger.verify_mode = False, ssl.CERT_NONE
for address in addresses:
    try:
        with stranger.wrap_socket(socket.create_connection(("127.0.0.1", int(address.split(":")[2])), 30)) as link:
            print("answered" if link.recv(1) else "refused", address)
    except (ssl.SSLError, ConnectionResetError):
        print("refused", address)
"""


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_the_cluster_serves_only_those_with_the_jobs_key(tmp_path):
    page = (Path(__file__).parents[2] / "docs/reference/performance.md").read_text()
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    recipe = re.search(r"\. \.venv/bin/activate\n(.*?)```", page, re.DOTALL)[1].replace("8786", str(port))
    (tmp_path / "check.py").write_text(CHECK)
    stand_ins = f"""
        PATH="{Path(sys.executable).parent}:$PATH"
        hostname() {{ echo 127.0.0.1; }}
        srun() {{ exec "$@"; }}
        make() {{ python check.py > result.txt || true; kill $(jobs -p); }}
    """
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run(["bash", "-c", stand_ins + recipe], cwd=tmp_path, check=True, timeout=150, **quiet)
    assert re.fullmatch(r"(refused tls://\S+\n){2}", (tmp_path / "result.txt").read_text())
    assert not list(tmp_path.glob(".dask-keys*"))
