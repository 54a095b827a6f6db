# Names a tool that is missing or too old, before the compiler fails on it with pages of errors.

LIBBPF_NEEDED := 1.1

$(GENERATED): | $(BUILD)/requirements-met

$(BUILD)/requirements-met:
	$(Q)pkg-config --exists libbpf || { \
		echo "bpfsbx needs pkg-config and libbpf's headers. Run: tools/deps build" >&2; exit 1; }
	$(Q)pkg-config --atleast-version=$(LIBBPF_NEEDED) libbpf || { \
		echo "bpfsbx needs libbpf $(LIBBPF_NEEDED) or later, as in Debian 12 and Ubuntu 24.04." \
			"This system has $$(pkg-config --modversion libbpf)." >&2; exit 1; }
	$(Q)$(BPFTOOL) version >/dev/null 2>&1 || { \
		echo "bpfsbx needs bpftool, and $(BPFTOOL) does not run. Run: tools/deps build" >&2; exit 1; }
	$(Q)mkdir -p $(@D) && touch $@
