apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kpserve
spec:
  replicas: null # the autoscaler's to set
  template:
    spec:
      initContainers:
        - {name: only-one, $patch: delete}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: kpserve}
      containers:
        - name: kpserve
          env:
            - name: TOKEN
              valueFrom: {secretKeyRef: {name: kpserve, key: nats-token}}
            - name: KPSERVE_NATS_URL
              value: "nats://$(TOKEN)@kpserve-nats-0.kpserve-nats:4222,\
                nats://$(TOKEN)@kpserve-nats-1.kpserve-nats:4222,\
                nats://$(TOKEN)@kpserve-nats-2.kpserve-nats:4222"
