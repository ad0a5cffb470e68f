apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [cronjob.yaml]
images:
  - {name: kpserve, newTag: 0.1.0-cpu}
