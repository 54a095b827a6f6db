# Embeds each built-in profile, policy/NAME.yaml, as a C initialiser.

PROFILES := $(sort $(wildcard policy/*.yaml))
GENERATED += $(BUILD)/generated/profiles.inc

$(BUILD)/generated/profiles.inc: $(PROFILES) mk/profiles.mk
	@mkdir -p $(@D)
	$(call say,GEN,$@)for file in $(PROFILES); do \
		printf '{"%s",\n' "$$(basename "$$file" .yaml)" && \
		sed -e 's/^ *#.*//' -e 's/[\\"]/\\&/g' -e 's/.*/"&\\n"/' "$$file" && \
		echo '},' || exit 1; \
	done >$@
