# bpfsbx-daemon, which `bpfsbx daemon` becomes.

LIBEXEC_PROGRAMS += $(BUILD)/bpfsbx-daemon

$(BUILD)/bpfsbx-daemon: $(call objects_of,$(call sources_in,daemon)) $(LIBRARY)
	$(LINK) -lyaml -ljansson -lcap -lseccomp

# The first release's program, for tests/kernel/test_upgrade.py. This needs the git history.
FIRST_RELEASE := 6347e66

$(BUILD)/tests/bpfsbx-$(FIRST_RELEASE):
	$(Q)rm -rf $(BUILD)/release && mkdir -p $(BUILD)/release $(@D)
	$(call say,EXPORT,$(FIRST_RELEASE))git archive $(FIRST_RELEASE) | tar -xC $(BUILD)/release
	$(Q)$(MAKE) $(SUBMAKE_FLAGS) -C $(BUILD)/release BUILD=build CFLAGS=-O0 WERROR= build/bpfsbx
	$(Q)cp $(BUILD)/release/build/bpfsbx $@ && rm -rf $(BUILD)/release

test-kernel-full: $(BUILD)/tests/bpfsbx-$(FIRST_RELEASE)
