apiVersion: v1
kind: Service
metadata:
  name: kpserve
  labels: {app.kubernetes.io/name: kpserve}
spec:
  selector: {app.kubernetes.io/name: kpserve}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: kpserve-pods
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: kpserve}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
# In from this namespace and from labelled ones. Nothing out.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kpserve
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: kpserve}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: {kpserve-client: "true"}
      ports:
        - port: 8000
