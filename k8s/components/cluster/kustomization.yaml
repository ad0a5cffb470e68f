apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [nats.yaml, network.yaml, scaling.yaml]
configMapGenerator:
  - name: kpserve-nats
    files: [nats.conf]
patches:
  - path: server.yaml
