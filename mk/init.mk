BPFSBX_SOURCES += $(call sources_in,init)
