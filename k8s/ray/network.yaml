# Whoever reaches Ray can run code on it. So only its own pods and the operator may, and it reaches only them and DNS.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kpserve-ray
spec:
  podSelector:
    matchLabels: {kpserve-ray: "true"}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {kpserve-ray: "true"}
    - from:
        - namespaceSelector:
            matchLabels: {kuberay-operator: "true"}
      ports:
        - port: 8265
  egress:
    - to:
        - podSelector:
            matchLabels: {kpserve-ray: "true"}
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
