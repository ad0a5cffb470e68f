apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [job.yaml, network.yaml]
images:
  - {name: kpserve, newTag: 0.1.0-cuda-ray}
