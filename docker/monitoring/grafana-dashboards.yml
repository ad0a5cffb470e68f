apiVersion: 1
providers:
  - name: kpserve
    options: {path: /etc/grafana/dashboards}
