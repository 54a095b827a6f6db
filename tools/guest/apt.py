"""Debian 12's packages, through a private apt state that leaves the machine's own alone."""

import getpass
import os
import re
import subprocess
from pathlib import Path

from . import GuestError

SUITE = "bookworm"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
APT_TEMPLATES = Path("/usr/share/python-apt/templates/Debian.info")


def run(*command: str | Path, cwd: Path | None = None) -> bytes:
    environment = dict(os.environ, LC_ALL="C", PATH=os.environ["PATH"] + ":/usr/sbin:/sbin")
    try:
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True)
    except FileNotFoundError:
        raise GuestError(f"{command[0]} is missing; run tools/deps vm") from None
    if done.returncode:
        raise GuestError(f"{command[0]} failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


def debian_mirrors() -> list[str]:
    """The main and the security archive: the user's, else this machine's, else python-apt's."""
    if chosen := os.environ.get("BPFSBX_DEBIAN_MIRROR"):
        main = chosen.rstrip("/")
        return [main, os.environ.get("BPFSBX_DEBIAN_SECURITY_MIRROR", main + "-security")]
    targets = run("apt-get", "indextargets", "--format", "$(LABEL) $(REPO_URI)").decode()
    known = dict(line.rsplit(" ", 1) for line in targets.splitlines())
    if "Debian" in known and "Debian-Security" in known:
        return [known["Debian"], known["Debian-Security"]]
    templates = APT_TEMPLATES.read_text() if APT_TEMPLATES.exists() else ""
    if listed := re.search(r"^BaseURI: (\S+/debian)/?$", templates, re.MULTILINE):
        return [listed[1], listed[1] + "-security"]
    raise GuestError("no Debian mirror is known; run tools/deps vm, or set BPFSBX_DEBIAN_MIRROR")


def private_state(architecture: str, work: Path) -> list[str]:
    """Fetches the lists of packages into `work`, and returns the options that make apt use them."""
    main, security = debian_mirrors()
    options = f"[arch={architecture} signed-by={KEYRING} target=Packages]"
    (work / "sources.list").write_text(
        f"deb {options} {main} {SUITE} main\ndeb {options} {security} {SUITE}-security main\n"
    )
    (work / "lists/partial").mkdir(parents=True)
    settings = [
        f"-oDir::Etc::SourceList={work}/sources.list",
        "-oDir::Etc::SourceParts=/dev/null",
        "-oDir::Etc::PreferencesParts=/dev/null",
        f"-oDir::State::Lists={work}/lists",
        "-oDir::State::Status=/dev/null",
        f"-oDir::Cache={work}",
        f"-oAPT::Architecture={architecture}",
        f"-oAPT::Architectures={architecture}",
        f"-oAPT::Sandbox::User={getpass.getuser()}",
        "-oAcquire::Retries=3",
    ]
    # The machine's hooks would act on the machine's own state.
    hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"]
    (work / "apt.conf").write_text("".join(f"#clear APT::Update::{hook};\n" for hook in hooks))
    settings += ["-c", f"{work}/apt.conf"]
    run("apt-get", *settings, "--error-on=any", "update")
    return settings
