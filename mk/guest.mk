# tests/kernel, in QEMU guests and on this machine's kernel.

KERNELS ?= 6.1 6.12
export BUILD

KERNEL_HELPERS := $(patsubst tests/kernel/%.c,$(BUILD)/tests/%,$(wildcard tests/kernel/*.c))

.PHONY: test-native test-kernel test-landlock test-kernel-full guest-programs

# Static, so that a helper runs under any policy and starts quickly.
$(KERNEL_HELPERS): $(BUILD)/tests/%: $(BUILD)/obj/tests/kernel/%.o
	@mkdir -p $(@D)
	$(call say,LINK,$@)$(CC) $(CFLAGS) -static -pthread -o $@ $^

guest-programs: all $(KERNEL_HELPERS)

# Named tests run on one engine: the one that the target says.
test-kernel test-kernel-full: ENGINE_FLAG = $(if $(TESTS),--engine=bpf)
test-landlock: ENGINE_FLAG = --engine=landlock --settings='$(SETTING)'
test-native: ENGINE_FLAG = --native --settings='$(or $(SETTING),userns)'
test-native test-kernel test-landlock test-kernel-full: TALLY_FLAGS = --live

test-native test-kernel test-landlock test-kernel-full: guest-programs
	$(TALLY) tools/test-kernel --kernels='$(KERNELS)' --vm-flags='$(VM_FLAGS)' --jobs=$(JOBS) \
		$(ENGINE_FLAG) $(if $(filter %-full,$@),--full) $(TESTS)
