# Sends the files of the claim `kpserve-files` to the server each night. Bad rows, or a prune that is held, fail the job.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: kpserve-import
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2 # an import that is run again writes only what is still missing
      template:
        metadata:
          labels: {app.kubernetes.io/name: kpserve-import}
        spec:
          restartPolicy: Never
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: import
              image: kpserve
              args: [import, /files/catalogue.csv, --source, catalogue, --prune]
              env:
                - name: KPSERVE_URL # one pod, since only the server that took a job knows it
                  value: http://kpserve-0.kpserve-pods:8000
                - name: KPSERVE_API_KEY
                  valueFrom: {secretKeyRef: {name: kpserve, key: api-key}}
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 512Mi}
              terminationMessagePolicy: FallbackToLogsOnError
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: files, mountPath: /files, readOnly: true}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: files, persistentVolumeClaim: {claimName: kpserve-files, readOnly: true}}
            - {name: tmp, emptyDir: {}}
