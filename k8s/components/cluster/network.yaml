apiVersion: v1
kind: Service
metadata:
  name: kpserve-nats
spec:
  clusterIP: None
  publishNotReadyAddresses: true # the nodes must find each other to become ready
  selector: {app.kubernetes.io/name: kpserve-nats}
  ports:
    - {name: client, port: 4222}
    - {name: route, port: 6222}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kpserve-nats
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: kpserve-nats}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: kpserve}
      ports:
        - port: 4222
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: kpserve-nats}
      ports:
        - port: 6222
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kpserve-to-nats
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [kpserve, kpserve-nats]}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: kpserve-nats}
      ports:
        - port: 4222
        - port: 6222
    - ports: # DNS, which clusters keep in different places
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
