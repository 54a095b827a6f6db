# `bpfsbx learn`.

BPFSBX_SOURCES += $(call sources_in,learn)
