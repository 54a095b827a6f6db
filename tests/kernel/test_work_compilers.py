"""C, Rust, Go and Java."""

import shutil
from pathlib import Path

from harness import CHECKOUT, USER_PATH, drop_caches, slow
from workload import WorkloadTest

JAVA = """
    import java.nio.file.*;

    public class Main {
        public static void main(String[] arguments) throws Exception {
            Path file = Files.createTempFile("java", ".txt");
            Files.writeString(file, "kept");
            System.out.println(file.getParent());
            System.in.read();
            System.out.println(Files.readString(file));
            Files.delete(file);
        }
    }
"""


class CTest(WorkloadTest):
    def copy_this_project(self, *folders):
        for file in ("Makefile", "mk/cross.mk"):
            self.write(file, (CHECKOUT / file).read_bytes())
        for folder in folders:
            self.copy(CHECKOUT / folder, folder, dirs_exist_ok=True)

    def test_make_builds_part_of_this_project(self):
        self.copy_this_project("user/base")
        self.write("main.c", '#include "base/alloc.h"\nint main(void) { return 0; }\n')
        script = """
            objects=$(echo build/obj/{main,user/base/{alloc,buffer}}.o)
            make CFLAGS=-O0 $objects; cc -o build/main $objects; build/main; sha256sum build/main
        """
        self.assert_same([], script, "  build/main")

    @slow
    def test_make_builds_the_gateway_and_a_bpf_object(self):
        """Each tool of this project's build. The other files would add a quarter of an hour."""
        self.copy_this_project("user", "bpf", "vmlinux", "policy", "mk", "tools")
        script = """
            made="build/bpfsbx-gateway build/bpf/programs.o"
            generated=$(echo build/generated/{gateway_filter.inc,ipc_version.h})
            shared=$(echo user/{base,ipc}/*.c user/{log,policy,sandbox/gateway}/protocol.c \\
                user/policy/{destination,model,net_verdict,pattern,request_path,unlisted}.c user/policy/request/*.c)
            make -sj2 CFLAGS=-O0 GENERATED="$generated" LIBRARY_SOURCES="$shared" \\
                BPF_SOURCES=bpf/mounts.bpf.c $made >&2
            sha256sum $made
        """
        self.assert_same([], script, "  build/bpfsbx-gateway")


@slow
class ProfileTest(WorkloadTest):
    def test_cargo_from_a_toolchain_in_the_home(self):
        prefix = Path(shutil.which("rustc", path=USER_PATH)).resolve().parent.parent
        toolchain = self.mount_bind(prefix, self.home / ".rustup/toolchains/stable")
        for name in ("cargo", "rustc"):
            (self.mkdir(self.home / ".cargo/bin") / name).symlink_to(toolchain / "bin" / name)
        self.write_files(
            {
                "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n',
                "src/main.rs": """
                    fn main() { println!("sum {}", 2 + 2); }
                    #[test] fn adds() { assert_eq!(2 + 2, 4); }
                """,
            }
        )
        script = "cargo run -q --offline; cargo test -q --offline | sed 's/; finished in.*//'"
        env = {"PATH": f"{self.home}/.cargo/bin:{USER_PATH}"}
        self.assert_same("--profile rust", script, "ok. 1 passed", env=env)

    def test_go(self):
        self.write_files(
            {
                "go.mod": "module app\n\ngo 1.18\n",
                "main.go": 'package main\nimport "fmt"\nfunc main() { fmt.Println("sum", 4) }\n',
                "main_test.go": """
                    package main

                    func Example() {
                        main()
                        // Output: sum 4
                    }
                """,
            }
        )
        script = "go build; ./app; go test -vet=off | cut -f1,2"
        self.assert_same("--profile go", script, "sum 4\nPASS\n")

    def test_java_builds_a_jar_and_runs_it(self):
        self.write_files({"Main.java": JAVA})
        script = "javac -d out Main.java; jar cfe app.jar Main -C out .; java -jar app.jar"
        self.assert_same("--profile java", script, "/tmp\nkept\n")

    def test_java_writes_to_tmp_twice_and_after_caches_are_dropped(self):
        self.write_files({"Main.java": JAVA})
        control = self.prepare("javac Main.java; java Main", timeout=900)
        self.assertEqual(control.stdout, "/tmp\nkept\n")
        # The control left this fixed name, which a sandbox may use only if it made it.
        shutil.rmtree(f"/tmp/hsperfdata_{self.user.name}")
        self.run_java_across_a_cache_drop()
        self.run_java_across_a_cache_drop()

    def run_java_across_a_cache_drop(self):
        java = self.start_sandboxed([], ["java", "Main"])
        first_line = java.stdout.readline()
        drop_caches()
        result = self.assert_undisturbed(self.finish(java))
        self.assertEqual(first_line + result.stdout, "/tmp\nkept\n")
