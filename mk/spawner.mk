# bpfsbx-spawner runs inside a sandbox. Static linking keeps it small, and its forks cheap.

LIBEXEC_PROGRAMS += $(BUILD)/bpfsbx-spawner

$(BUILD)/bpfsbx-spawner: private LINK_FLAGS := \
	$(if $(filter yes,$(STATIC_LIBS)),$(patsubst -pie,-static-pie,$(LINK_FLAGS)),$(LINK_FLAGS))
$(BUILD)/bpfsbx-spawner: $(call objects_of,$(call sources_in,spawner)) $(LIBRARY)
	$(LINK)
