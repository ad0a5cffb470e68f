# A large import on KubeRay, into the volume of the first server while that is stopped. See docs/deployment.md.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: kpserve-bulk
spec:
  entrypoint: /opt/kpserve/entrypoint import /files/dump.json.gz --ray auto --device auto
  shutdownAfterJobFinishes: true # or the GPUs stay held
  backoffLimit: 2 # each try gets a new cluster; the progress is in the store
  submitterPodTemplate:
    metadata: &labelled
      labels: {kpserve-ray: "true"}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: &user
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: submit
          image: kpserve
          securityContext: &unprivileged
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"} # the head reads the files and writes the store
      template:
        metadata: *labelled
        spec:
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext: *user
          tolerations: &gpu-nodes # the volume may be tied to a GPU node
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: head
              image: kpserve
              env: &environment
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              resources:
                limits: {cpu: "4", memory: 8Gi}
              # KubeRay's own probes need wget, which the image lacks.
              readinessProbe: {tcpSocket: {port: 8265}}
              livenessProbe: {tcpSocket: {port: 6379}, initialDelaySeconds: 120, failureThreshold: 12}
              securityContext: *unprivileged
              volumeMounts:
                - {name: data, mountPath: /data}
                - {name: files, mountPath: /files, readOnly: true}
          volumes:
            - {name: data, persistentVolumeClaim: {claimName: data-kpserve-0}}
            - {name: files, persistentVolumeClaim: {claimName: kpserve-files, readOnly: true}}
    workerGroupSpecs:
      - groupName: writers
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          metadata: *labelled
          spec:
            enableServiceLinks: false
            automountServiceAccountToken: false
            securityContext: *user
            tolerations: *gpu-nodes
            containers:
              - name: writer
                image: kpserve
                env: *environment
                resources:
                  limits: {cpu: "2", memory: 8Gi, nvidia.com/gpu: 1}
                readinessProbe: {tcpSocket: {port: 52365}}
                livenessProbe: {tcpSocket: {port: 52365}, initialDelaySeconds: 120, failureThreshold: 12}
                securityContext: *unprivileged
