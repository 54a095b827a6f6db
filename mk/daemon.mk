# bpfsbx-daemon, which `bpfsbx daemon` becomes.

LIBEXEC_PROGRAMS += $(BUILD)/bpfsbx-daemon

$(BUILD)/bpfsbx-daemon: $(call objects_of,$(call sources_in,daemon)) $(LIBRARY)
	$(LINK) -lyaml -ljansson -lcap
