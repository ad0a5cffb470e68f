apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kpserve
spec:
  replicas: 1
  serviceName: kpserve-pods
  podManagementPolicy: OrderedReady # in a new cluster, pod 0 seeds the log before another pod joins it
  selector:
    matchLabels: {app.kubernetes.io/name: kpserve}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kpserve}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8000"}
    spec:
      enableServiceLinks: false # they would set KPSERVE_PORT to a URL
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 90 # preStop, 20 s of draining, and saving the index
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: only-one
          image: kpserve
          command:
            - sh
            - -c
            - |
              [ "${POD##*-}" = 0 ] && exit
              echo "$POD would serve a second, separate store. Scale back to 1, or deploy a cluster." >&2
              exit 1
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits: {cpu: 100m, memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: kpserve
          image: kpserve
          ports:
            - {name: http, containerPort: 8000}
          env:
            - name: KPSERVE_API_KEY
              valueFrom: {secretKeyRef: {name: kpserve, key: api-key}}
            - name: KPSERVE_READ_KEY
              valueFrom: {secretKeyRef: {name: kpserve, key: read-key, optional: true}}
            - name: KPSERVE_THREADS
              valueFrom: {resourceFieldRef: {resource: limits.cpu}}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "2", memory: 4Gi}
          startupProbe: # 30 minutes to load the model, restore a snapshot and rebuild the index
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 360
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop: # the Service stops sending requests before the server stops taking them
              exec: {command: [sleep, "5"]}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOncePod]
        resources:
          requests: {storage: 20Gi}
