# `make test-kubernetes`: the manifests against an API server, and their pod under a kubelet in a guest.

KUBERNETES_VERSION := 1.34.3
KUBERNETES := $(abspath $(BUILD))/kubernetes
KUBERNETES_SUITES := kubernetes-api kubernetes-node

.PHONY: test-kubernetes $(KUBERNETES_SUITES:%=test-%)

$(KUBERNETES)/bin/kubelet:
	micromamba create -y -p $(KUBERNETES) -c conda-forge kubernetes-server=$(KUBERNETES_VERSION) \
		kubernetes-node=$(KUBERNETES_VERSION) kubernetes-client=$(KUBERNETES_VERSION) etcd

kubernetes_tests = --env=KUBERNETES_PROGRAMS=$(KUBERNETES)/bin \
	--env=PYTHONPATH=tests/kubernetes:tests/kernel:tests/gateway -- \
	$(PYTHON) -B -W ignore::ResourceWarning -m unittest -v $(1) $(TESTS:%=-k %)

test-kubernetes: $(KUBERNETES_SUITES:%=test-%)

test-kubernetes-api: | $(KUBERNETES)/bin/kubelet
	$(TALLY) tools/native --env=BPFSBX_TEST_SETTING=userns $(call kubernetes_tests,test_api_server)

test-kubernetes-node: TALLY_FLAGS = --live
test-kubernetes-node: image guest-programs | $(KUBERNETES)/bin/kubelet
	$(TALLY) tools/vm --kernel=$(lastword $(KERNELS)) --cpus=1 --timeout=7200 $(VM_FLAGS) \
		--env=BPFSBX_IMAGE=$(abspath $(IMAGE_ARCHIVE)) $(call kubernetes_tests,test_node)
