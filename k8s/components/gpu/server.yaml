apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kpserve
spec:
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: kpserve
          env:
            - {name: KPSERVE_DEVICE, value: cuda} # whatever the image, never fall back to the CPU
          resources:
            requests: {memory: 4Gi}
            limits: {memory: 8Gi, nvidia.com/gpu: 1}
