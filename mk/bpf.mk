# The BPF programs: compiled one file at a time, linked into one object for each build, and embedded.

CLANG ?= clang
# Ubuntu's bpftool on PATH is a wrapper that works only for the running kernel's package.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)

BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -I. $(SYSROOT:%=--sysroot=%) \
	-idirafter $(SYSROOT)/usr/include/$(shell $(CC) -print-multiarch) \
	$(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),,-DREORDERS_LOADS)
BPF_WARNINGS := -Wall -Wextra -Wconversion -Wno-unused-parameter $(if $(WERROR),-Werror)
# The file that defines MARKS_KERNEL_FUNCTIONS comes first; bpf/read.h says why.
BPF_SOURCES := bpf/locate.bpf.c $(sort $(wildcard bpf/*.bpf.c))

# bpf/read.h says why Linux 6.1 has builds of its own, and bpf/common.h why a machine without scopes.
BPF_BUILDS := programs castless scopeless castless_scopeless

GENERATED += $(BPF_BUILDS:%=$(BUILD)/generated/%.skel.h) $(BUILD)/generated/programs_id.h

define BPF_BUILD
$(BUILD)/bpf/$(1)/%.o: bpf/%.c | $(BUILD)/requirements-met
	@mkdir -p $$(@D)
	$$(call say,BPF,$$@)$$(CLANG) $$(BPF_FLAGS) $$(BPF_WARNINGS) -O2 -g -fdebug-prefix-map=$$(CURDIR)=. \
		$(if $(findstring castless,$(1)),-DLACKS_CAST) $(if $(findstring scopeless,$(1)),-DLACKS_SCOPES) \
		-MD -MP -c -o $$@ $$<

$(BUILD)/bpf/$(1).o: $(BPF_SOURCES:bpf/%.c=$(BUILD)/bpf/$(1)/%.o)
	$$(call say,LINK,$$@)$$(BPFTOOL) gen object $$@ $$^
endef
$(foreach build,$(BPF_BUILDS),$(eval $(call BPF_BUILD,$(build))))

$(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%.o
	@mkdir -p $(@D)
	$(call say,GEN,$@)$(BPFTOOL) gen skeleton $< name $* > $@

# Pins carry this, so that a new build never takes an old one's maps for its own.
$(BUILD)/generated/programs_id.h: $(BPF_BUILDS:%=$(BUILD)/bpf/%.o)
	@mkdir -p $(@D)
	$(call say,GEN,$@)echo "#define PROGRAMS_ID \"$$(cat $^ | sha256sum | cut -c1-12)\"" > $@
