"""`labkit lab` starts JupyterLab without nbgrader's buttons, and stops with it."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from urllib.request import ProxyHandler, build_opener

import pytest
from jupyter_core.paths import jupyter_config_path
from jupyter_server.extension.config import ExtensionConfigManager
from jupyterlab.labapp import LabApp
from jupyterlab_server.config import get_static_page_config

from labkit.cli import main


def test_nbgraders_validate_button_is_hidden(tmp_path, monkeypatch):
    seen = {}

    def jupyter(options):
        seen.update(get_static_page_config(level="all"), options=options)
        manager = ExtensionConfigManager(read_config_path=jupyter_config_path())
        seen.update(manager.get_jpserver_extensions())

    monkeypatch.setenv("JUPYTER_CONFIG_PATH", "")
    monkeypatch.setattr(LabApp, "launch_instance", jupyter)
    assert main(["lab", str(tmp_path / "mine"), "--no-browser"]) == 0
    assert seen["disabledExtensions"]["@jupyter/nbgrader"] and "--no-browser" in seen["options"]
    assert seen["nbgrader.server_extensions.validate_assignment"] is False
    assert (tmp_path / "mine" / "02_lab_U0L4.ipynb").exists()


@pytest.mark.slow
def test_killing_the_command_stops_the_server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [f"--port={port}", "--port-retries=0", "--ip=127.0.0.1", "--IdentityProvider.token=t"]
    command = [sys.executable, "-m", "labkit", "lab", "mine", "--no-browser", "--allow-root"]
    url = f"http://127.0.0.1:{port}/lab?token=t"
    folders = dict.fromkeys(["JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR"], str(tmp_path))
    get = build_opener(ProxyHandler({})).open
    with subprocess.Popen(command + options, cwd=tmp_path, env=os.environ | folders) as lab:
        try:
            page, deadline = "", time.monotonic() + 120
            while not page and lab.poll() is None and time.monotonic() < deadline:
                time.sleep(0.1)
                with suppress(OSError):  # it is not listening yet
                    page = get(url).read().decode()
        finally:
            lab.terminate()
    assert "@jupyter/nbgrader" in page.split('"disabledExtensions"')[1].split("]")[0]
    with pytest.raises(OSError, match="refused"):
        get(url)
