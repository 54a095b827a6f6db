#!/bin/sh
# Sets a guest up as an operator would, before systemd starts. $1 names the host configuration.
set -eu
[ "${BPFSBX_GUEST:-}" = 1 ] || exit 1
units=/etc/systemd/system

install -D "$BPFSBX" /usr/bin/bpfsbx
install -Dt /usr/libexec/bpfsbx "$BPFSBX_BUILD"/bpfsbx-*
install -m 644 packaging/bpfsbx.service $units
install -Dm 644 "tests/systemd/$1.yaml" /etc/bpfsbx/host.yaml
install -d -m 777 /srv/work
install -d /srv/vault
echo made-up-secret >/srv/vault/secret

cat >/usr/bin/reader <<'END'
#!/bin/sh
echo "started as $INVOCATION_ID"
exec >"/srv/work/$1" 2>&1
echo "$INVOCATION_ID"
cat /srv/vault/secret
id -un
grep -c 'systemd-private.* /tmp ' /proc/self/mountinfo
rm "$(mktemp)"
END
chmod +x /usr/bin/reader
cat >$units/reader@.service <<'END'
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=reader %N

[Install]
WantedBy=multi-user.target
END
sed '/^Type=/a User=nobody\nPrivateTmp=yes\nProtectSystem=full' \
    $units/reader@.service >$units/private@.service
systemctl --quiet --root=/ enable bpfsbx reader@confined reader@free private@confined private@free
