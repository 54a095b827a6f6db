# Whoever may create a pod here is root on every node.
apiVersion: v1
kind: Namespace
metadata:
  name: bpfsbx
  labels:
    # The lower levels forbid hostPID and hostPath.
    pod-security.kubernetes.io/enforce: privileged
