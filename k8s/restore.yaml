# Holds the first server's volume while that server is stopped, to copy a backup in. See docs/deployment.md.
apiVersion: v1
kind: Pod
metadata:
  name: kpserve-restore
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
  tolerations: # the volume may be tied to a GPU node
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  containers:
    - name: restore
      image: python:3.11-slim-bookworm
      command: [sleep, infinity]
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: data, mountPath: /data}
  volumes:
    - {name: data, persistentVolumeClaim: {claimName: data-kpserve-0}}
