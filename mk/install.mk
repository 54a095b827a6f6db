# `make install`, `make uninstall` and `make deb`.

PREFIX ?= /usr/local
# Only bash expands the tilde in PREFIX=~/.local.
override PREFIX := $(if $(filter ~/%,$(firstword $(PREFIX))),$(subst ^~,$(HOME),^$(PREFIX)),$(PREFIX))
ZSH_COMPLETIONS ?= share/zsh/site-functions

# SOURCE:TARGET, below PREFIX. bpfsbx looks for its other programs at ../libexec/bpfsbx from itself.
install_each = $(foreach file,$(wildcard $(1)),$(file):$(2)/$(notdir $(file)))
INSTALLED_PROGRAMS = $(BUILD)/bpfsbx:bin/bpfsbx \
	packaging/examples/ask-desktop:share/bpfsbx/ask-desktop \
	$(foreach program,$(LIBEXEC_PROGRAMS),$(program):libexec/bpfsbx/$(notdir $(program)))
INSTALLED_UNIT := lib/systemd/system/bpfsbx.service
# It is not under /etc/apparmor.d, where an AppArmor older than 4 would fail on it.
INSTALLED_PROFILE := share/bpfsbx/apparmor/bpfsbx
INSTALLED_DATA := \
	packaging/apparmor/bpfsbx:$(INSTALLED_PROFILE) \
	packaging/bpfsbx.service:$(INSTALLED_UNIT) \
	$(call install_each,packaging/man/*.1,share/man/man1) \
	$(call install_each,packaging/man/*.5,share/man/man5) \
	$(call install_each,docs/*.md,share/doc/bpfsbx) \
	$(call install_each,packaging/host.yaml policy/examples/*,share/doc/bpfsbx/examples) \
	policy/schema.json:share/bpfsbx/policy.schema.json \
	packaging/completions/bpfsbx.bash:share/bash-completion/completions/bpfsbx \
	packaging/completions/bpfsbx.zsh:$(ZSH_COMPLETIONS)/_bpfsbx \
	packaging/completions/bpfsbx.fish:share/fish/vendor_completions.d/bpfsbx.fish
OWN_FOLDERS := libexec/bpfsbx share/bpfsbx/apparmor share/bpfsbx share/doc/bpfsbx/examples share/doc/bpfsbx
INSTALL_ROOT = $(DESTDIR)$(PREFIX)

install_all = for pair in $(2); do \
	install -Dm $(1) "$${pair%%:*}" "$(INSTALL_ROOT)/$${pair\#*:}" || exit; done

.PHONY: install uninstall deb test-deb installed-clone

install: all
	$(Q)$(call install_all,755,$(INSTALLED_PROGRAMS))
	$(Q)$(call install_all,644,$(INSTALLED_DATA))
	$(Q)sed -i 's|=/usr/bin/bpfsbx|="$(PREFIX)/bin/bpfsbx"|' "$(INSTALL_ROOT)/$(INSTALLED_UNIT)"
	$(Q)sed -i -E 's,"/usr/(bin|libexec)/,"$(PREFIX)/\1/,' "$(INSTALL_ROOT)/$(INSTALLED_PROFILE)"
	@echo "Installed in $(INSTALL_ROOT). Next: bpfsbx doctor"

uninstall:
	$(Q)for pair in $(INSTALLED_PROGRAMS) $(INSTALLED_DATA); do \
		rm -f "$(INSTALL_ROOT)/$${pair#*:}" || exit; done
	$(Q)for folder in $(OWN_FOLDERS); do [ ! -d "$(INSTALL_ROOT)/$$folder" ] || \
		rmdir --ignore-fail-on-non-empty "$(INSTALL_ROOT)/$$folder" || exit; done

debian_flags = $(1)='$(shell DEB_BUILD_MAINT_OPTIONS=hardening=+all dpkg-buildflags --get $(1))'

# A build of its own, since the flags differ.
deb:
	$(Q)rm -rf $(BUILD)/deb/package
	$(Q)$(MAKE) $(SUBMAKE_FLAGS) install BUILD=$(BUILD)/deb DESTDIR=$(BUILD)/deb/package/root \
		PREFIX=/usr STATIC_LIBS=no ZSH_COMPLETIONS=share/zsh/vendor-completions \
		$(foreach flags,CFLAGS CPPFLAGS LDFLAGS,$(call debian_flags,$(flags)))
	$(call say,DEB,$(BUILD))packaging/make-deb $(BUILD)/deb/package $(VERSION) $(BUILD)

# For tests/kernel/test_install.py: what is left of a clone of HEAD that was installed and removed.
installed-clone:
	$(Q)rm -rf $(BUILD)/clone $(BUILD)/installed-clone
	$(call say,CLONE,$(BUILD)/clone)git clone -q file://$(CURDIR) $(BUILD)/clone
	$(Q)$(MAKE) $(SUBMAKE_FLAGS) -C $(BUILD)/clone install BUILD=build PREFIX=/opt/bpfsbx \
		CFLAGS=-O0 DESTDIR=$(abspath $(BUILD))/installed-clone
	$(Q)rm -rf $(BUILD)/clone

test-deb: deb
	$(call say,LINT,$(BUILD)/bpfsbx_$(VERSION)_*.deb)lintian --fail-on error $(BUILD)/bpfsbx_$(VERSION)_*.deb

test-kernel-full: deb installed-clone
test-full: ALSO += test-deb
