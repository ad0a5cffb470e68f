# There is no Namespace here: `kubectl delete -k` would take the volumes with it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [server.yaml, network.yaml]
images:
  - {name: kpserve, newTag: 0.1.0-cpu}
