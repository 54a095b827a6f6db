"""run.py FILE... [-k WORD]...: runs the test files at once, each in namespaces of its own."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
NO_TESTS = 5  # unittest's status since Python 3.12

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("files", nargs="+", type=Path)
parser.add_argument("-k", action="append", default=[])
arguments = parser.parse_args()


def run(file):
    """Gives how many tests passed and how many failed. A skipped test has failed."""
    command = [HERE / "isolate", os.environ["BPFSBX_BUILD"], sys.executable, "-B", "-m", "unittest"]
    command += [file.stem, *(f"-k{word}" for word in arguments.k)]
    done = subprocess.run(command, cwd=HERE, stderr=subprocess.PIPE, text=True)
    summary = re.search(r"^Ran (\d+) .*\n\n(.*)", done.stderr, re.MULTILINE)
    ran, verdict = (int(summary[1]), summary[2]) if summary else (0, "")
    failed = sum(map(int, re.findall(r"=(\d+)", verdict)))
    if not summary or done.returncode not in (0, NO_TESTS):
        failed = max(failed, 1)
    if failed:
        print(f"{file}:\n{done.stderr}", flush=True)
    return max(ran - failed, 0), failed


with ThreadPoolExecutor(len(arguments.files)) as pool:
    passed, failed = map(sum, zip(*pool.map(run, arguments.files)))
print(f"{passed} passed, {failed} failed")
sys.exit(failed > 0 or passed == 0)
