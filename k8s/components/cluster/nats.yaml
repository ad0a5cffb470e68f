apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kpserve-nats
spec:
  replicas: 3
  serviceName: kpserve-nats
  podManagementPolicy: Parallel # none is ready until a majority runs
  selector:
    matchLabels: {app.kubernetes.io/name: kpserve-nats}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kpserve-nats}
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels: {app.kubernetes.io/name: kpserve-nats}
      containers:
        - name: nats
          image: nats:2.14.6-alpine
          command: [nats-server, --config, /etc/nats/nats.conf]
          ports:
            - {name: client, containerPort: 4222}
            - {name: route, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: TOKEN
              valueFrom: {secretKeyRef: {name: kpserve, key: nats-token}}
            # NATS parses a variable's value, and would take a token that starts with a digit for a number.
            - {name: QUOTED_TOKEN, value: '"$(TOKEN)"'}
            - name: ROUTES
              value: >-
                ["nats://route:$(TOKEN)@kpserve-nats-0.kpserve-nats:6222",
                "nats://route:$(TOKEN)@kpserve-nats-1.kpserve-nats:6222",
                "nats://route:$(TOKEN)@kpserve-nats-2.kpserve-nats:6222"]
            - {name: GOMEMLIMIT, value: 1600MiB}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          startupProbe: # passes once the streams have caught up, which a rolling update must wait for
            httpGet: {path: /healthz, port: monitor}
            timeoutSeconds: 5
            failureThreshold: 180
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/nats}
      volumes:
        - {name: config, configMap: {name: kpserve-nats}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOncePod]
        resources:
          requests: {storage: 50Gi}
