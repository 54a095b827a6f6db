"""Builds each client's package and installs it, as the user, away from the checkout and with no network."""

import functools
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import CHECKOUT, DEV, USER_PATH

TOP = Path("/opt/clients")
NODE_TOOLS = TOP / "tools/node_modules"


def once(build):
    """A failure is remembered too, so that each test reports its cause."""
    outcome = functools.cache(ThreadPoolExecutor(1).submit)
    return lambda: outcome(build).result()


def copy(source, name):
    leftovers = shutil.ignore_patterns("node_modules", "dist", "build", "*.egg-info", "__pycache__")
    folder = shutil.copytree(CHECKOUT / source, TOP / name, ignore=leftovers)
    subprocess.run(["chown", "-R", f"{DEV.uid}:{DEV.uid}", folder], check=True)
    return folder


def shell(script, folder):
    env = {"PATH": USER_PATH, "HOME": str(folder), "npm_config_update_notifier": "false"}
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=env, user=DEV.uid, group=DEV.uid, extra_groups=[],
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600)  # fmt: skip
    assert done.returncode == 0, f"{script}\n{done.stdout}"


@once
def python_app():
    """A folder with the drivers, the wheel, and `venv`, where that is installed."""
    source, app = copy("sdk/python", "python-source"), copy("tests/clients/drivers", "python-app")
    pip = "/usr/bin/python3 -m pip --disable-pip-version-check --no-cache-dir"
    shell(f"""{pip} wheel --no-index --no-build-isolation {source}
              /usr/bin/python3 -m venv --without-pip venv
              {pip} --python venv/bin/python install --no-index *.whl""", app)  # fmt: skip
    shutil.rmtree(source)
    return app


@once
def node_app():
    """A folder with the drivers and the tarball, and that installed."""
    source, app = copy("sdk/typescript", "node-source"), copy("tests/clients/drivers", "node-app")
    # The user may be unable to reach the checkout.
    NODE_TOOLS.mkdir(parents=True)
    subprocess.run(["mount", "--bind", CHECKOUT / "sdk/typescript/node_modules", NODE_TOOLS], check=True)
    os.symlink(NODE_TOOLS, source / "node_modules")
    shell(f"npm pack --offline --pack-destination {app}", source)
    shutil.rmtree(source)
    shell("""echo '{"type": "module"}' >package.json; npm install --offline --no-audit ./*.tgz""", app)
    return app
