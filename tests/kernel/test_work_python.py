"""Python's unittest, multiprocessing and venv."""

import zipfile

from harness import slow
from workload import WorkloadTest

SUITE = """
    import getpass, mimetypes, os, pwd, sqlite3, subprocess, tempfile, unittest

    class Suite(unittest.TestCase):
        def test_database_in_a_temporary_folder(self):
            with tempfile.TemporaryDirectory() as folder:
                database = sqlite3.connect(folder + "/db")
                database.executescript("create table t (n); insert into t values (7)")
                self.assertEqual(database.execute("select n from t").fetchall(), [(7,)])

        def test_system_files(self):
            self.assertEqual(mimetypes.guess_type("a.html")[0], "text/html")
            self.assertEqual(pwd.getpwuid(os.getuid()).pw_name, getpass.getuser())

        def test_child_and_nameless_file(self):
            with tempfile.TemporaryFile() as output:
                subprocess.run(["echo", "child"], stdout=output, stderr=subprocess.DEVNULL)
                self.assertEqual(os.pread(output.fileno(), 9, 0), b"child\\n")
"""
UNITTEST = "-m unittest -v 2>&1 | sed 's/ in [0-9.]*s$//'"
MULTIPROCESSING = """
    import multiprocessing
    from multiprocessing.shared_memory import SharedMemory

    if __name__ == "__main__":
        with multiprocessing.Pool(2) as pool, multiprocessing.Manager() as manager:
            shared = manager.list()
            pool.map(shared.append, pool.map(abs, [-1, -2, -3]))
            print(sorted(shared))
        memory = SharedMemory(create=True, size=8)
        memory.buf[0] = 42
        again = SharedMemory(memory.name)
        print(again.buf[0])
        memory.unlink()
"""


class PythonTest(WorkloadTest):
    def test_unittest(self):
        self.write_files({"test_suite.py": SUITE})
        self.assert_same([], f"/usr/bin/python3 {UNITTEST}", "Ran 3 tests\n\nOK")

    def test_multiprocessing_pool_and_manager(self):
        self.write_files({"main.py": MULTIPROCESSING})
        self.assert_same([], "/usr/bin/python3 main.py", "[1, 2, 3]\n42\n")

    @slow
    def test_venv_installs_a_wheel_and_tests(self):
        self.write_files({"test_suite.py": SUITE, "main.py": MULTIPROCESSING})
        with zipfile.ZipFile(self.write("greet-1.0-py3-none-any.whl"), "w") as wheel:
            wheel.writestr("greet.py", "print('hello from greet')")
            info = "greet-1.0.dist-info"
            wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
        script = f"""
            /usr/bin/python3 -m venv .venv; . .venv/bin/activate
            pip install --quiet --no-index --disable-pip-version-check greet-*.whl
            python -m greet; python main.py; python {UNITTEST}
        """
        self.assert_same("--profile python", script, "hello from greet\n[1, 2, 3]")
