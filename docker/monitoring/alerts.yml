groups:
  - name: kpserve
    rules:
      - alert: KpserveDown
        expr: up{job="kpserve"} == 0 or absent(up{job="kpserve"})
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "A server does not answer."}
      - alert: KpserveDiskFull
        # A series appears with its first request, and increase() misses that one.
        expr: >-
          increase(kpserve_requests_total{status="507"}[5m]) > 0
          or (kpserve_requests_total{status="507"} unless kpserve_requests_total{status="507"} offset 5m)
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} refuses writes for lack of room."}
      - alert: KpserveErrors
        expr: >-
          sum by (instance) (rate(kpserve_requests_total{status=~"5..", route!="/readyz"}[5m]))
          / sum by (instance) (rate(kpserve_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Over 1% of requests to {{ $labels.instance }} fail."}
      - alert: KpserveOverloaded
        expr: >-
          sum by (instance) (rate(kpserve_requests_total{status="429"}[5m]))
          / sum by (instance) (rate(kpserve_requests_total[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} turns away over 1% of requests."}
      - alert: KpserveSlow
        expr: >-
          histogram_quantile(0.95, sum by (instance, le) (rate(kpserve_request_seconds_bucket{route="/answer"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over 5% of answers from {{ $labels.instance }} take more than a second."}
      - alert: KpserveLogUnreachable
        expr: kpserve_log_connected == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has lost NATS: it refuses writes, and its reads may be stale."}
      - alert: KpserveLogLag
        expr: kpserve_log_lag > 100
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is {{ $value }} entries behind the log."}
