# The unit under a real systemd: one boot as usual, and one with the way back.

.PHONY: test-systemd test-systemd-on test-systemd-off

test-systemd: test-systemd-on test-systemd-off

test-systemd-on test-systemd-off: test-systemd-%: all
	for kernel in $(KERNELS); do \
		tools/vm --kernel $$kernel --systemd --append bpfsbx=$* $(VM_FLAGS) \
			--prepare 'tests/systemd/prepare.sh $*' --env PYTHONPATH=tests/kernel:tests/systemd -- \
			/usr/bin/python3 -BS -W ignore::ResourceWarning -m unittest -v test_$* || exit; done

ifndef TESTS
test-kernel-full: test-systemd
endif
