apiVersion: v1
kind: ConfigMap
metadata:
  name: isotach
data:
  isotach.yaml: |
    # Name your Cassandra nodes here.
    store: cassandra://isotach@cassandra/weather?ca=/etc/isotach/cassandra/ca.crt
    flight: ":8815"
    http: ":8080"
    tokens: /etc/isotach/tokens/tokens.yaml
    tls-cert: /etc/isotach/tls/tls.crt
    tls-key: /etc/isotach/tls/tls.key
    log-format: json
    # A pod that is told to stop goes on serving until the Service has dropped it.
    drain-delay: 5s
    drain: 20s
