# The BPF programs: compiled one file at a time, linked into one object, and embedded.

CLANG ?= clang
# Ubuntu's bpftool on PATH is a wrapper that works only for the running kernel's package.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)

BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -I. $(SYSROOT:%=--sysroot=%) \
	-idirafter $(SYSROOT)/usr/include/$(shell $(CC) -print-multiarch) \
	$(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),,-DREORDERS_LOADS)
BPF_WARNINGS := -Wall -Wextra -Wconversion -Wno-unused-parameter $(if $(WERROR),-Werror)
# The file that defines MARKS_KERNEL_FUNCTIONS comes first; bpf/read.h says why.
BPF_OBJECTS := $(patsubst bpf/%.c,$(BUILD)/bpf/%.o,bpf/locate.bpf.c $(sort $(wildcard bpf/*.bpf.c)))

GENERATED += $(BUILD)/generated/programs.skel.h $(BUILD)/generated/programs_id.h

$(BUILD)/bpf/%.o: bpf/%.c
	@mkdir -p $(@D)
	$(call say,BPF,$<)$(CLANG) $(BPF_FLAGS) $(BPF_WARNINGS) -O2 -g \
		-fdebug-prefix-map=$(CURDIR)=. -MD -MP -c -o $@ $<

$(BUILD)/bpf/programs.o: $(BPF_OBJECTS)
	$(call say,LINK,$@)$(BPFTOOL) gen object $@ $^

$(BUILD)/generated/programs.skel.h: $(BUILD)/bpf/programs.o
	@mkdir -p $(@D)
	$(call say,GEN,$@)$(BPFTOOL) gen skeleton $< name programs > $@

# Pins carry this, so that a new build never takes an old one's maps for its own.
$(BUILD)/generated/programs_id.h: $(BUILD)/bpf/programs.o
	@mkdir -p $(@D)
	$(call say,GEN,$@)echo "#define PROGRAMS_ID \"$$(sha256sum < $< | cut -c1-12)\"" > $@
