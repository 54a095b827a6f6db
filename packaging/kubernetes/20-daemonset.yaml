apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: bpfsbx
  namespace: bpfsbx
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: bpfsbx}
  # A node's old pod ends before its new one starts. The kernel keeps the rules meanwhile.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  minReadySeconds: 10
  template:
    metadata:
      labels: {app.kubernetes.io/name: bpfsbx}
    spec:
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      priorityClassName: system-node-critical
      # The daemon looks into each container through /proc.
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
        # The default profile and label keep a container out of /sys/fs and other processes.
        appArmorProfile: {type: Unconfined}
        seLinuxOptions: {type: spc_t}
      initContainers:
        - name: prepare-node
          image: localhost/bpfsbx:0.1.0
          command: [/usr/libexec/bpfsbx/prepare-node]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # To try the hook in the node's root directory.
              add: [SYS_CHROOT, SYS_PTRACE]
          volumeMounts:
            - {name: hook, mountPath: /opt/bpfsbx/bin}
      containers:
        - name: daemon
          image: localhost/bpfsbx:0.1.0
          # Not /etc/bpfsbx/host.yaml, or the hook would take the node's own file for a newer copy.
          args: [daemon, --config, /etc/bpfsbx/cluster/host.yaml, --watch]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                - SYS_ADMIN # to load BPF programs, and to enter namespaces
                - NET_ADMIN # to attach the packet filters
                - DAC_OVERRIDE # to make a cgroup
                - SYS_PTRACE # to reach a container's root and namespaces
                - SYS_CHROOT # to resolve rules in that root
                - DAC_READ_SEARCH # to do so whatever its modes are
                - SETUID # these three, for its children to give up root
                - SETGID
                - SETPCAP
                - KILL # to end those children
          # There is no limit, since the gateways count here, and grow with the node's pods.
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          # The pod is ready once this passes, which is when its scopes are in force.
          startupProbe:
            exec: {command: [bpfsbx, hook, --ping]}
            periodSeconds: 10
            timeoutSeconds: 80
            failureThreshold: 60
          # A container whose volume hangs can keep the daemon busy for 30 seconds.
          livenessProbe:
            exec: {command: [bpfsbx, hook, --ping]}
            periodSeconds: 60
            timeoutSeconds: 80
          volumeMounts:
            - {name: config, mountPath: /etc/bpfsbx/cluster, readOnly: true}
            - {name: locks, mountPath: /run}
            - {name: sockets, mountPath: /run/bpfsbx}
            - {name: last-good, mountPath: /var/lib/bpfsbx}
            - {name: pins, mountPath: /sys/fs/bpf}
            - {name: cgroups, mountPath: /sys/fs/cgroup}
      volumes:
        - name: config
          configMap: {name: bpfsbx}
        - name: locks
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: hook
          hostPath: {path: /opt/bpfsbx/bin, type: DirectoryOrCreate}
        - name: sockets
          hostPath: {path: /run/bpfsbx, type: DirectoryOrCreate}
        - name: last-good
          hostPath: {path: /var/lib/bpfsbx, type: DirectoryOrCreate}
        - name: pins
          hostPath: {path: /sys/fs/bpf, type: Directory}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
