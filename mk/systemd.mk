# The unit under a real systemd: a boot as usual on each kernel, and one with the way back.

SYSTEMD_SUITES := $(KERNELS:%=systemd-on-%) systemd-off-$(lastword $(KERNELS))

.PHONY: test-systemd $(SYSTEMD_SUITES:%=test-%)

test-systemd: $(SYSTEMD_SUITES:%=test-%)

$(SYSTEMD_SUITES:%=test-%): SWITCH = $(word 1,$(subst -, ,$*))
$(SYSTEMD_SUITES:%=test-%): test-systemd-%: all
	$(TALLY) tools/vm --kernel $(word 2,$(subst -, ,$*)) --cpus 1 --systemd --append bpfsbx=$(SWITCH) \
		$(VM_FLAGS) --prepare 'tests/systemd/prepare.sh $(SWITCH)' \
		--env PYTHONPATH=tests/kernel:tests/systemd -- \
		/usr/bin/python3 -BS -W ignore::ResourceWarning -m unittest -v test_$(SWITCH)
