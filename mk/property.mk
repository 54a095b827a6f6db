# The property test links the policy code, whose evaluator it compares the kernel with.

$(BUILD)/tests/file_verdicts: $(call objects_of,tests/property/file_verdicts.c) $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) $(BPFSBX_LIBS)

guest-programs: $(BUILD)/tests/file_verdicts
