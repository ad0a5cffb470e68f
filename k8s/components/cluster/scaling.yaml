apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: kpserve
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: kpserve}
  minReplicas: 3
  maxReplicas: 8
  metrics:
    - type: Pods
      pods:
        metric: {name: kpserve_queued_questions}
        target: {type: AverageValue, averageValue: "8"}
  behavior:
    scaleDown: # a new pod has a whole store to copy, so keep it through a lull
      stabilizationWindowSeconds: 900
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kpserve
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: kpserve}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kpserve-nats
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: kpserve-nats}
