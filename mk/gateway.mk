# bpfsbx-gateway, and its tests that need no guest.

# The few files that the launcher shares with the gateway. None needs OpenSSL, libevent or c-ares.
BPFSBX_SOURCES += $(patsubst %,user/gateway/%.c,address config host_name request_path wire)
