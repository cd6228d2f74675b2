# The images' tag. The default is the chart's appVersion.
version: ""
# Where the images are, such as registry.example/stowage. The default is for images that were loaded onto the nodes.
registry: localhost
# Secrets in the release's namespace, as in [{name: pull}].
imagePullSecrets: []

installation:
  # Without it there is only the operator, to serve other clusters.
  enabled: true
  # The rest of the Installation's spec, as in {gateway: {clusterID: prod, tlsSecret: gateway}}.
  spec: {}

monitoring:
  # These two need the Prometheus operator's definitions. The scheduler's certificate is not
  # verified, so it is scraped with a token of its own, which may only get /metrics.
  serviceMonitors: false
  prometheusRule: false
  # A ConfigMap with the label grafana_dashboard, for Grafana's sidecar.
  grafanaDashboard: false
  # For all three, as in {release: kube-prometheus-stack}.
  labels: {}
