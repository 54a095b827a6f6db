# The Landlock engine.

BPFSBX_SOURCES += $(call sources_in,landlock)
