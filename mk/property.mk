# The property test links the policy code, whose evaluator it compares the kernel with.

$(BUILD)/tests/file_verdicts: $(call objects_of,tests/property/file_verdicts.c $(call sources_in,base ipc policy workspace))
	@mkdir -p $(@D)
	$(call say,LINK,$@)$(CC) $(CFLAGS) $(LINK_FLAGS) $(LDFLAGS) -o $@ $^ $(BPFSBX_LIBS)

guest-programs: $(BUILD)/tests/file_verdicts
