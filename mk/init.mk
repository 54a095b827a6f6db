# bpfsbx-init needs only the C library. It is linked statically, because every start on the
# landlock engine would otherwise pay for the dynamic loader.

LIBEXEC_PROGRAMS += $(BUILD)/bpfsbx-init
INIT_OBJECTS := $(call objects_of,$(call sources_in,init))
INIT_FILTERS := $(BUILD)/generated/init_filters

$(BUILD)/bpfsbx-init: private LINK_FLAGS := \
	$(if $(filter yes,$(STATIC_LIBS)),$(patsubst -pie,-static-pie,$(LINK_FLAGS)),$(LINK_FLAGS))
$(BUILD)/bpfsbx-init: $(INIT_OBJECTS) $(call objects_of,$(INIT_FILTERS).c) $(LIBRARY)
	$(LINK)

# libseccomp compiles the filters at build time, from the tables that the broker reads.
$(INIT_FILTERS): $(call objects_of,user/init/filter/main.c) \
		$(filter-out %/init/main.o,$(INIT_OBJECTS)) $(LIBRARY)
	$(LINK) -lseccomp

$(INIT_FILTERS).c: $(INIT_FILTERS)
	$(call say,GEN,$@)$(RUN_BUILT) $< >$@
