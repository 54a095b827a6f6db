"""Which tests run against the landlock engine, and where their outcome must differ there.

docs/engines.md has the same differences in words."""

import functools
import unittest
from dataclasses import dataclass

from enforcement import outcome
from harness import ENGINE

# Each entry is the start of a test's id. The first list is what `make test` has time for.
QUICK = ("test_landlock", "test_files.Boundary", "test_files.Restriction", "test_workspace",
         "test_host", "test_network.Unix", "test_network.SocketKind",
         "test_network.AddressTest.test_nothing", "test_exec.Terminal",
         "test_exec.StartTest.test_standard", "test_control.RunningTest",
         "test_work_git.GitTest.test_commit_in_a_linked")  # fmt: skip
FULL = (*QUICK, "test_files", "test_network", "test_exec", "test_work_", "test_egress", "test_faults.Log",
        "test_faults.DeathTest.test_a_keeper", "test_control.RootlessTest.test_a_user")
UNLOGGED_OPS = {"read", "write", "exec", "create", "remove", "rename", "link", "attr", "signal", "ptrace"}


@dataclass(frozen=True)
class Refuses:
    """The test's first sandbox does not start, and says this."""

    message: str


@dataclass(frozen=True)
class Same:
    """The same refusals and effects, with these errnos too, and without these words on stderr."""

    errnos: tuple = ()
    unsaid: tuple = ()
    gap: str = "file-log"
    passes: tuple = ()  # the actions that the gap lets through


@dataclass(frozen=True)
class Gap:
    """The start event names this gap, and another test shows what happens instead."""

    gap: str
    instead: str


PATTERN = Refuses("a pattern covers only what matches at the start")
ABSENT = Refuses("nothing is there yet")
READ_ONLY = ("EROFS", "EXDEV", "EBUSY")
FILES, PROCESSES = "test_landlock_files.", "test_landlock_processes."
PRIVATE_TMP = Gap("private-directories", FILES + "MountTest.test_temporary_directories_are_private")
PRIVATE_PIDS = Gap("private-directories", PROCESSES + "NamespaceTest.test_outside_processes_do_not_exist")
PRIVATE_IPC = Gap("private-directories", PROCESSES + "NamespaceTest.test_ipc_objects_are_the_sandboxs_own")
OWN_LOG = Gap("file-log", PROCESSES + "NamespaceTest.test_a_stopped_launcher_changes_no_verdict")
REPLACED = Gap("replaced-paths", FILES + "HostChangeTest.test_a_file_saved_by_rename_gets_its_rules_back")

# By the end of a test's id.
DIFFERENCES = {
    "test_no_path_leads_to_the_key": Same(READ_ONLY, ("--read",), "metadata", ("watching", "access mode 3")),
    "test_programs_outside_the_grants_do_not_run": Same(),
    "test_a_read_grant_allows_no_change": Same(READ_ONLY),
    "test_attributes_of_a_closed_file_are_closed": Same(gap="metadata", passes=("get",)),
    "test_a_file_saved_by_rename_keeps_its_rules": REPLACED,
    "test_a_granted_directory_may_be_replaced_or_appear": REPLACED,
    "test_a_user_without_sudo": Same(unsaid=("--read",)),
    "test_depth": PATTERN,
    "test_no_race_reaches_a_secret": PATTERN,
    "test_a_pattern_holds_for_what_appears_later": PATTERN,
    "test_a_path_holds_when_its_parts_are_made_or_replaced": ABSENT,
    "test_nothing_is_planted_on_the_way_to_a_restriction": ABSENT,
    "RestrictionTest.test_moving_sheds_no_restriction": PATTERN,
    "test_except_lifts_one_rule_and_grants_nothing": PATTERN,
    "test_a_restriction_beats_a_deeper_grant": Same(READ_ONLY),
    "test_a_denied_object_is_denied_under_its_other_names": Refuses("through hard links"),
    **dict.fromkeys((f"FileSystemTest.test_{name}" for name in (
        "tmpfs", "ext4", "xfs", "btrfs_subvolumes_whose_inode_numbers_are_the_same",
        "overlayfs_with_files_in_the_lower_layer", "workspace_under_tmp_and_behind_a_symlink",
        "rules_cross_mount_points")), PATTERN),

    "test_git_cannot_be_made_to_run_anything": Same(
        READ_ONLY, gap="new-names", passes=("commondir", "config.worktree", "a bare repository at the top")),
    "test_submodules_and_worktrees_are_protected_too": Same(
        READ_ONLY, gap="new-names", passes=(".git/worktrees/side/config.worktree", "planting")),
    "test_a_forged_pointer_grants_nothing": Same(READ_ONLY),
    "test_agent_and_editor_configuration": Same(
        READ_ONLY, ("--unprotect",), "new-names",
        (".mcp.json", ".envrc", ".claude", ".codex", ".cursor", ".idea", "the others stay")),
    "test_the_policy_and_the_log_cannot_be_changed": Same(READ_ONLY),
    "test_a_file_linked_from_a_store_is_not_written_in_place": Gap(
        "hard-links", FILES + "MountTest.test_a_write_through_a_hard_link_is_not_stopped"),
    **dict.fromkeys((f"SharedDirectoryTest.test_{name}" for name in (
        "tmp", "dev_shm", "var_tmp_on_ext4", "var_tmp_on_overlayfs")), PRIVATE_TMP),
    "test_a_granted_name_in_tmp_is_kept": ABSENT,
    "test_private_directories_are_private": Same(("ENOENT",), gap="private-directories"),
    "SharedDirectoryTest.test_terminals": Gap(
        "private-directories", FILES + "MountTest.test_terminals_are_private"),

    "test_an_outside_process_cannot_be_touched": PRIVATE_PIDS,
    "test_its_private_proc_entries_are_closed": Same(("ENOENT",), gap="private-directories"),
    "test_the_launcher_is_out_of_reach": Same(("ENOENT", "ESRCH"), gap="private-directories"),
    "test_two_sandboxes_cannot_touch_each_other": PRIVATE_PIDS,
    "test_sigio_cannot_be_aimed_outside": PRIVATE_PIDS,
    "test_system_v": PRIVATE_IPC,
    "test_message_queues": PRIVATE_IPC,
    "test_keyrings": Same(("EACCES",)),
    "test_it_cannot_leave_its_cgroup": Same((*READ_ONLY, "ENOSYS")),
    "test_it_cannot_change_the_kernel": Same(READ_ONLY),
    "test_it_cannot_read_the_secrets_in_etc": Same(READ_ONLY),

    "test_only_its_own_routing_socket_may_ask": Gap(
        "streams", FILES + "MountTest.test_a_socket_that_a_write_can_aim_is_refused_as_a_stream"),
    "test_a_passed_socket_is_not_received": Gap(
        "socket-calls", PROCESSES + "SocketCallTest.test_a_passed_socket_cannot_be_aimed"),

    "test_the_lines_of_a_run": OWN_LOG,
    "test_a_full_ring_changes_no_verdict_and_is_counted": OWN_LOG,
    "test_allowed_decisions_are_logged_on_request": Same(),
    "test_audit_blocks_nothing": Same(gap="audit"),
}  # fmt: skip


class Refused(BaseException):
    """Ends a test early, past its subtests."""


def expect_refusal(test, difference, body):
    start = test.start_sandboxed

    def start_and_check(*arguments, **options):
        result = test.finish(start(*arguments, **options))
        test.assertEqual((result.returncode, result.stdout), (125, ""), result)
        test.assertIn(difference.message, result.stderr)
        test.assertIn("--best-effort", result.stderr)
        raise Refused

    test.start_sandboxed = start_and_check
    with test.assertRaises(Refused):
        body()


def assert_gap_is_named(test, gap, known={}):
    flags = ("--audit",) if gap == "audit" else ()
    if flags not in known:
        known[flags] = test.assert_ok(test.run_sandboxed(flags, ["true"])).log[0]["gaps"]
    test.assertIn(gap, [text.partition(":")[0] for text in known[flags]])


def loosen(test, difference):
    logged, refused, contains = test.assert_logged, test.assert_refused, test.assertIn

    def assert_errno(result, expected, what=None):
        contains(outcome(result), (expected, *(() if expected == "ok" else difference.errnos)), what)

    def assert_refused(inside, actions, *arguments, **options):
        held = {name: action for name, action in actions.items() if name not in difference.passes}
        refused(inside, held, *arguments, **options)

    def assert_logged(result, **fields):
        return result if fields.get("op") in UNLOGGED_OPS else logged(result, **fields)

    def assert_in(member, *rest):
        if not str(member).startswith(difference.unsaid):
            contains(member, *rest)

    test.assert_errno, test.assert_refused = assert_errno, assert_refused
    test.assert_logged, test.assertIn = assert_logged, assert_in


def run_differently(test, difference, body):
    if isinstance(difference, Refuses):
        return expect_refusal(test, difference, body)
    assert_gap_is_named(test, difference.gap)
    if isinstance(difference, Gap):
        (other,) = unittest.defaultTestLoader.loadTestsFromName(difference.instead)
        return test.assertEqual(other.id(), difference.instead)
    loosen(test, difference)
    return body()


def suits_engine(test, is_full):
    if ENGINE == "landlock":
        return test.id().startswith(FULL if is_full else QUICK)
    return not test.id().startswith("test_landlock")


def adapt(test):
    for ending, difference in DIFFERENCES.items():
        if ENGINE == "landlock" and test.id().endswith(f".{ending}"):
            body = getattr(test, test._testMethodName)
            changed = functools.partial(run_differently, test, difference, body)
            setattr(test, test._testMethodName, functools.update_wrapper(changed, body))
    return test
