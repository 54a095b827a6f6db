# The host configuration; see bpfsbx-host(5). With no scopes, the daemon confines nothing by itself
# and only gives users the bpf engine and resource limits without sudo.
#
# After a change: bpfsbx check --config /etc/bpfsbx/host.yaml && systemctl reload bpfsbx
version: 1
log: /var/log/bpfsbx/decisions.jsonl

# Start with audit, which blocks nothing. Turn the log into a policy with "bpfsbx learn", name that
# file under policy, and then enforce.
#
#scopes:
#  - name: agents
#    match: {user: agent}
#    mode: audit
#    workspace: /srv/work
#    policy: agents.yaml
