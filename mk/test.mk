# `make test`, and the tests that need no guest: unit tests, tests of the built programs, and fuzzing.

PYTHON ?= /usr/bin/python3
FUZZ_SECONDS ?= 60

# One build serves the unit tests and the fuzzers.
SANITIZE := -O1 -gline-tables-only -fno-omit-frame-pointer \
	-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
TEST_LIBS := -Wl,--as-needed -lbpf -lyaml -ljansson -lcap -lseccomp -levent_openssl -levent_core \
	-lssl -lcrypto -lcares -lnghttp2 -lz -lcmocka -lpthread -lm
sanitized = $(patsubst %.c,$(BUILD)/sanitized/%.o,$(1))
UNIT_NAMES := $(patsubst tests/unit/test_%.c,%,$(wildcard tests/unit/test_*.c))
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
UNIT_PROGRAMS := $(UNIT_NAMES:%=$(BUILD)/unit/test_%)
FUZZ_PROGRAMS := $(FUZZ_NAMES:%=$(BUILD)/fuzz/fuzz_%)

# The suite NAME has the target test-NAME, whose recipe starts with $(TALLY).
QUICK_SUITES := cli gateway $(UNIT_NAMES:%=unit-%) $(FUZZ_NAMES:%=seeds-%)
test: SUITES = kernel native clients $(QUICK_SUITES)
test-full: SUITES = kernel-full native-full clients $(SYSTEMD_SUITES) $(DIST_SUITES) gateway-slow registries \
	$(QUICK_SUITES)

.PHONY: test test-full test-unit test-seeds $(QUICK_SUITES:%=test-%) $(FUZZ_NAMES:%=fuzz-%)

# The guests take longest, so their programs are built first. Then one make schedules the suites,
# and any targets in ALSO.
test test-full:
	$(Q)rm -rf $(BUILD)/tally $(BUILD)/total && mkdir -p $(BUILD)
	$(Q)tools/deps $@
	$(Q)$(MAKE) $(SUBMAKE_FLAGS) guest-programs && \
		$(MAKE) $(SUBMAKE_FLAGS) --keep-going $(SUITES:%=test-%) $(ALSO); \
		tools/tally sum --status=$$? $(SUITES:%=$(BUILD)/tally/%) >$(BUILD)/total; \
		status=$$?; cat $(BUILD)/total; exit $$status

$(BUILD)/sanitized/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(call say,ASAN,$<)$(BEHIND_GUESTS) $(CLANG) $(PROJECT_FLAGS) $(CPPFLAGS) $(SANITIZE) -MD -MP -c -o $@ $<

# `ar q` keeps objects of one name from different folders; `ar r` would keep only the last.
$(BUILD)/sanitized/user.a: $(call sanitized,$(filter-out %/main.c,$(call sources_in,*)))
	@$(RM) $@
	$(call say,AR,$@)$(AR) qcs $@ $^

$(UNIT_PROGRAMS): $(BUILD)/unit/%: $(call sanitized,tests/unit/%.c $(wildcard tests/unit/support_*.c)) \
		$(BUILD)/sanitized/user.a
	@mkdir -p $(@D)
	$(call say,LINK,$@)$(CLANG) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(TEST_LIBS)

$(FUZZ_PROGRAMS): $(BUILD)/fuzz/%: $(call sanitized,tests/fuzz/%.c) $(BUILD)/sanitized/user.a
	@mkdir -p $(@D)
	$(call say,LINK,$@)$(CLANG) $(SANITIZE) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(TEST_LIBS)

test-unit: $(UNIT_NAMES:%=test-unit-%)
test-seeds: $(FUZZ_NAMES:%=test-seeds-%)

$(UNIT_NAMES:%=test-unit-%): test-unit-%: $(BUILD)/unit/test_%
	$(TALLY) $<

test-cli: all
	$(TALLY) env BPFSBX=$(abspath $(BUILD))/bpfsbx $(PYTHON) -B -m unittest discover -s tests/cli \
		$(TESTS:%=-k %)

# Given files, libFuzzer runs each once. A fuzzer without seeds replays nothing, and so fails.
$(FUZZ_NAMES:%=test-seeds-%): test-seeds-%: $(BUILD)/fuzz/fuzz_%
	$(TALLY) $< -runs=1 -artifact_prefix=$(BUILD)/fuzz/$*- $(wildcard tests/fuzz/seeds/$*/*)

# New inputs and crashes stay in the build folder; the seeds are only read.
$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/fuzz_%
	@mkdir -p $(BUILD)/fuzz/corpus/$*
	$(Q)$< -max_total_time=$(FUZZ_SECONDS) -print_final_stats=1 -artifact_prefix=$(BUILD)/fuzz/$*- \
		$(FUZZ_FLAGS) $(BUILD)/fuzz/corpus/$* $(wildcard tests/fuzz/seeds/$*)
