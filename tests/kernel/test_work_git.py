"""Everyday git under the default policy."""

from harness import sampled
from workload import WorkloadTest

# With the dates fixed, equal hashes show equal trees, names and addresses.
FIXED_DATES = "export GIT_{AUTHOR,COMMITTER}_DATE=2020-01-01T00:00:00Z\n"
COMMIT = """
    mkdir src; echo change >src/new
    git status --short --ignored
    git add -A
    git commit -qm change
    git log -1 --format='%H %an <%ae> %s'
"""
COMMITTED = "Dev <dev@example.com> change"


class GitTest(WorkloadTest):
    def init(self, path):
        self.write(path / "README", "text\n")
        self.prepare("git init -qb main; git add -A; git commit -qm first", cwd=path)

    @sampled
    def test_commit(self):
        self.init(self.workspace)
        self.assert_same([], FIXED_DATES + COMMIT, COMMITTED)

    def test_commit_branch_stash_merge_and_gc(self):
        self.init(self.workspace)
        more = """
            git switch -qc topic; git mv README README.md; git commit -qm rename
            echo draft >>src/new; git stash -q; git switch -q main
            git merge -q --no-ff -m merge topic; git stash pop -q
            git tag v1; git gc -q; git status --short; git rev-parse v1
        """
        self.assert_same([], FIXED_DATES + COMMIT + more, COMMITTED)

    def test_a_local_clone_gets_no_summary_for_the_objects_that_it_shares(self):
        self.init(self.home / "origin")
        self.prepare(f"git clone -q {self.home / 'origin'} .")
        result = self.run_sandboxed(["--log", self.next_log(self.user)], "cp README copy; git add copy; git status --short")
        self.assertEqual((result.stdout, result.stderr), ("A  copy\n", ""))
        self.assert_logged(result, verdict="deny", op="attr", probe=True)

    def test_commit_in_a_linked_worktree(self):
        trees = self.home / "trees"
        self.init(trees / "main")
        self.prepare("git worktree add -q ../linked", cwd=trees / "main")
        self.assert_same([], FIXED_DATES + COMMIT, COMMITTED, tree=trees, cwd=trees / "linked")

    def test_commit_in_a_submodule_and_above_it(self):
        self.init(self.home / "library")
        self.init(self.workspace)
        self.prepare("git -c protocol.file.allow=always submodule -q add ../library library")
        script = f"{FIXED_DATES}cd library\n{COMMIT}cd ..\n{COMMIT}"
        self.assert_same([], script, COMMITTED)
