# Tests that need no guest: unit tests, tests of the built programs, and fuzzing.

PYTHON ?= /usr/bin/python3
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 60

SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
TEST_LIBS := -Wl,--as-needed -lbpf -lyaml -ljansson -lcap -lseccomp -levent_openssl -levent_core \
	-lssl -lcrypto -lcares -lcmocka -lpthread -lm
LIBRARY_SOURCES := $(filter-out %/main.c,$(wildcard user/*/*.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/asan/%.o,$(wildcard tests/unit/support_*.c))
UNIT_NAMES := $(patsubst tests/unit/test_%.c,%,$(wildcard tests/unit/test_*.c))
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
UNIT_PROGRAMS := $(UNIT_NAMES:%=$(BUILD)/unit/test_%)
FUZZ_PROGRAMS := $(FUZZ_NAMES:%=$(BUILD)/fuzz/fuzz_%)

.PHONY: test-unit test-cli $(UNIT_NAMES:%=test-unit-%) $(FUZZ_NAMES:%=fuzz-%)

$(BUILD)/asan/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(CPPFLAGS) $(SANITIZE) -MD -MP -c -o $@ $<

$(BUILD)/fuzz/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(FUZZ_CC) $(PROJECT_FLAGS) $(CPPFLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link -MD -MP -c -o $@ $<

# `ar q` keeps objects of one name from different folders; `ar r` would keep only the last.
$(BUILD)/asan/user.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/asan/%.o)
$(BUILD)/fuzz/user.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/fuzz/%.o)
$(BUILD)/asan/user.a $(BUILD)/fuzz/user.a:
	@$(RM) $@
	@$(AR) qcs $@ $^

$(UNIT_PROGRAMS): $(BUILD)/unit/%: $(BUILD)/asan/tests/unit/%.o $(UNIT_SUPPORT) $(BUILD)/asan/user.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(TEST_LIBS)

$(FUZZ_PROGRAMS): $(BUILD)/fuzz/%: $(BUILD)/fuzz/tests/fuzz/%.o $(BUILD)/fuzz/user.a
	$(FUZZ_CC) $(SANITIZE) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(TEST_LIBS)

test-unit: $(UNIT_NAMES:%=test-unit-%)
test-programs: $(UNIT_PROGRAMS)

$(UNIT_NAMES:%=test-unit-%): test-unit-%: $(BUILD)/unit/test_%
	$<

test-cli: all
	$(if $(wildcard tests/cli/test_*.py),BPFSBX=$(abspath $(BUILD))/bpfsbx \
		$(PYTHON) -B -m unittest discover -s tests/cli $(TESTS:%=-k %))

# New inputs and crashes stay in the build folder; the seeds are only read.
$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/fuzz_%
	@mkdir -p $(BUILD)/fuzz/corpus/$*
	$< -max_total_time=$(FUZZ_SECONDS) -print_final_stats=1 -artifact_prefix=$(BUILD)/fuzz/$*- \
		$(FUZZ_FLAGS) $(BUILD)/fuzz/corpus/$* $(wildcard tests/fuzz/seeds/$*)
