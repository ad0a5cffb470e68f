apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
  - {name: kpserve, newTag: 0.1.0-cuda}
patches:
  - path: server.yaml
