# `make image`: the DaemonSet's image, as an OCI archive. It needs no container engine and no network.

IMAGE_NAME ?= localhost/bpfsbx:$(VERSION)
IMAGE_ARCHIVE := $(BUILD)/bpfsbx-image.tar

.PHONY: image

image: all
	$(Q)rm -rf $(BUILD)/image
	$(Q)packaging/image/make-root $(BUILD)/image $(BUILD)/bpfsbx $(LIBEXEC_PROGRAMS)
	$(call say,IMAGE,$(IMAGE_ARCHIVE))packaging/image/oci-archive $(BUILD)/image $(IMAGE_NAME) \
		/usr/bin/bpfsbx $(IMAGE_ARCHIVE)
