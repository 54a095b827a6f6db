# `make dist`: an archive that runs from any directory, and needs only the C library. That stays
# shared, since a static one could not find users in a directory such as LDAP.

NEWEST_GLIBC := 2.35
# LIBRARY:PACKAGE. The package supplies the licence.
DIST_LIBRARIES := bpf:libbpf-dev cap:libcap-dev cares:libc-ares-dev crypto:libssl-dev elf:libelf-dev \
	event_core:libevent-dev jansson:libjansson-dev nghttp2:libnghttp2-dev seccomp:libseccomp-dev \
	ssl:libssl-dev yaml:libyaml-dev z:zlib1g-dev
dist_column = $(sort $(foreach pair,$(DIST_LIBRARIES),$(word $(1),$(subst :, ,$(pair)))))
DIST_NAME = bpfsbx-$(VERSION)-linux-$(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
DIST_ARCHIVE = $(BUILD)/$(DIST_NAME).tar.gz
DIST_FOLDER = $(BUILD)/dist/$(DIST_NAME)
# The linker looks here first, and finds no shared libraries.
DIST_LINKS := $(BUILD)/dist/archives
DIST_SUITES := dist-native dist-debian13 dist-bpf

.PHONY: dist test-dist $(DIST_SUITES:%=test-%)

# A build of its own, since it links differently. Only the unit and the AppArmor profile hold PREFIX.
dist:
	$(Q)rm -rf $(DIST_ARCHIVE) $(DIST_LINKS) $(BUILD)/dist/bpfsbx* && mkdir -p $(DIST_LINKS)
	$(Q)for name in $(call dist_column,1); do \
		ln -s "$$($(CC) -print-file-name=lib$$name.a)" $(DIST_LINKS)/ || exit; done
	$(Q)$(MAKE) $(SUBMAKE_FLAGS) install BUILD=$(BUILD)/dist PREFIX=/opt/bpfsbx INSTALL_ROOT=$(DIST_FOLDER) \
		STATIC_LIBS=yes LDFLAGS='-L$(DIST_LINKS) $(LDFLAGS)' ALSO_LINKED=packaging/older_glibc.c
	$(Q)packaging/check-portable $(NEWEST_GLIBC) $(DIST_FOLDER)/bin/* $(DIST_FOLDER)/libexec/bpfsbx/*
	$(call say,TAR,$(DIST_ARCHIVE))SYSROOT='$(SYSROOT)' STRIP='$(STRIP)' packaging/make-archive \
		$(DIST_FOLDER) $(DIST_ARCHIVE) libc6-dev $(call dist_column,2)

# With no build in sight, so that only the archive's programs can run.
test_archive = --build=/nonexistent --env=BPFSBX_TEST_SETTING=$(1) --env=PYTHONPATH=tests/kernel \
	--env=BPFSBX_ARCHIVE=$(abspath $(DIST_ARCHIVE)) -- /usr/bin/python3 -BS -m unittest discover -s tests/dist

test-dist: $(DIST_SUITES:%=test-%)

test-dist-native: dist
	$(TALLY) tools/native $(call test_archive,userns)

test-dist-debian13: dist
	$(Q)tools/debian13 tools/deps archive
	$(TALLY) tools/debian13 tools/native $(call test_archive,userns)

test-dist-bpf: dist
	$(TALLY) tools/vm --kernel=6.12$(CROSS:%=-%) --cpus=1 $(VM_FLAGS) $(call test_archive,bpf)
