# tests/kernel, in QEMU guests and on this machine's kernel.

KERNELS ?= 6.1 6.12
export BUILD

KERNEL_HELPERS := $(patsubst tests/kernel/%.c,$(BUILD)/tests/%,$(wildcard tests/kernel/*.c))

KERNEL_TARGETS := test-native test-native-full test-kernel test-kernel-full test-landlock

.PHONY: $(KERNEL_TARGETS) guest-programs

# Static, so that a helper runs under any policy and starts quickly.
$(KERNEL_HELPERS): $(BUILD)/tests/%: $(BUILD)/obj/tests/kernel/%.o
	@mkdir -p $(@D)
	$(call say,LINK,$@)$(CC) $(CFLAGS) -static -pthread -o $@ $^

guest-programs: all $(KERNEL_HELPERS)

# Named tests run on one engine: the one that the target says.
test-kernel test-kernel-full: WHERE = $(if $(TESTS),--engine=bpf)
test-landlock: WHERE = --engine=landlock --settings='$(SETTING)'
test-native test-native-full: WHERE = --native --settings='$(SETTING)'
$(KERNEL_TARGETS): TALLY_FLAGS = --live

$(KERNEL_TARGETS): guest-programs
	$(TALLY) tools/test-kernel --kernels='$(KERNELS)' --vm-flags='$(VM_FLAGS)' --jobs=$(JOBS) \
		$(WHERE) $(if $(filter %-full,$@),--full) $(TESTS)
