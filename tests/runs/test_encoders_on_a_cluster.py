import json
import subprocess
from pathlib import Path

import pytest

from mlbench.runs.records.store import load_records
from tests.encoders import save_tiny_encoder, tickets
from tests.helpers import needs_signals, wait_until
from tests.hub import environment, serving


@pytest.mark.slow
@needs_signals
def test_a_worker_finds_an_encoder_by_name_or_full_path_and_explains_any_other(start, tmp_path):
    tiny = save_tiny_encoder(tmp_path / "tiny")
    tickets(40).to_csv("t.csv", index=False)
    tickets(10, seed=1).to_csv("new.csv", index=False)
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    with serving(tiny) as server:
        theirs = environment(server, elsewhere / "hub") | {"MLBENCH_DATA": str(elsewhere / "data")}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        options = {"cwd": elsewhere, "env": theirs, **quiet}
        local = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
        start("dask", "scheduler", "--port=0", *local, "--scheduler-file=address.json", **options)
        file = elsewhere / "address.json"
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        start("dask", "worker", address, "--nthreads=1", *local, **options)

        methods = (
            "--method=ml-fro:encoder=own/tiny,mix=1,C=1,name=named",
            f"--method=fine-tune:encoder={tiny},epochs=1,name=full",
            "--method=ml-fro:encoder=tiny,name=relative",
        )
        data = "-d", "t.csv", "--test=new.csv", "--text=body", "--labels=tags:tags"
        command = "run", *data, *methods, f"--scheduler={address}", "--out=runs"
        client = start("mlbench", *command, env=environment(server, tmp_path / "hub"))
        messages = client.communicate(timeout=300)[1]

    errors = {record.method: record.error for record in load_records([Path("runs")])[0]}
    assert errors == {
        "named": None,
        "full": None,
        "relative": "On a worker of the cluster: The encoder's folder tiny is not here. Give a "
        "full path or a name by which every worker finds the same encoder.",
    }, messages
