# A pod that confines its own command, for nodes without BPF-LSM. It needs no daemon and no privilege.
apiVersion: v1
kind: Pod
metadata:
  name: agent
spec:
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: agent
      # Your own image, with bpfsbx installed in it.
      image: registry.example.com/agent:1
      command: [bpfsbx, exec, --engine, landlock, --log, /dev/stderr, --net, api.example.com, --]
      args: [my-agent]
      workingDir: /workspace
      env:
        - {name: HOME, value: /home/agent}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: workspace, mountPath: /workspace}
        - {name: home, mountPath: /home/agent}
        - {name: tmp, mountPath: /tmp}
  volumes:
    - {name: workspace, emptyDir: {}}
    - {name: home, emptyDir: {}}
    - {name: tmp, emptyDir: {}}
