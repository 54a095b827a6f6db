# Each daemon reloads when the kubelet brings it a change. An invalid one leaves the old rules.
apiVersion: v1
kind: ConfigMap
metadata:
  name: bpfsbx
  namespace: bpfsbx
data:
  host.yaml: |
    version: 1
    log: /dev/stdout
    metrics: /run/bpfsbx/bpfsbx.prom
    scopes:
      - name: agent-pods
        match:
          container:
            io.kubernetes.cri.sandbox-namespace: "agents-*"
        # However wide the match becomes, these must start while the daemon is down.
        exempt:
          - container: {io.kubernetes.cri.sandbox-namespace: bpfsbx}
          - container: {io.kubernetes.cri.sandbox-namespace: kube-system}
        # This blocks nothing. Read the log, complete the policy, and then write "enforce".
        mode: audit
        workspace: /workspace
        policy: agents.yaml
  agents.yaml: |
    version: 1
    files:
      read: [/app]
    network:
      allow: [api.example.com]
