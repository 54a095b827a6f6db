# `make CROSS=arm64` builds for arm64 on an x86-64, against Debian 12's libraries. The Makefile reads
# this first, since the other files ask the compiler as they are read.

ifeq ($(CROSS),arm64)
SYSROOT := $(shell tools/arm64-root)
ifeq ($(SYSROOT),)
$(error There is no arm64 root to build against)
endif
CC := aarch64-linux-gnu-gcc --sysroot=$(SYSROOT)
AR := aarch64-linux-gnu-ar
STRIP := aarch64-linux-gnu-strip
PKG_CONFIG := PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig pkg-config
# The programs that print the seccomp filters must have the target's call numbers and flags, so they
# are built for it, and emulated.
RUN_BUILT := qemu-aarch64 -L $(SYSROOT)
else ifneq ($(CROSS),)
$(error CROSS can only be arm64)
endif
