# Two gateways, three Cassandra nodes and an S3 server on one machine. docs/deploy.md says how to start them.
# Ports are published on loopback only, because nothing here is encrypted.
name: isotach

x-keys: &keys
  AWS_ACCESS_KEY_ID: isotach
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?put S3_SECRET=a-long-random-text into deploy/.env}

x-gateway: &gateway
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  command:
    - serve
    - --store=cassandra://cassandra1,cassandra2,cassandra3/weather
    - --flight=:8815
    - --http=:8080
    - --tokens=/etc/isotach/tokens.yaml
    - --plaintext
    - --export-to=s3://lake?endpoint=http://s3:8333&region=us-east-1
  environment:
    <<: *keys
    AWS_EC2_METADATA_DISABLED: "true"
  volumes:
    # The folder, as a file mounted alone would not show a token that is added or withdrawn.
    - {type: bind, source: ./secrets, target: /etc/isotach, read_only: true}
    - /tmp
  networks: [default, cassandra]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 20s
  healthcheck:
    test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8080/readyz')"]
    interval: 10s
  depends_on:
    # The keyspace gets three replicas only if all three nodes are there.
    cassandra3: {condition: service_healthy}
    bucket: {condition: service_completed_successfully}

x-cassandra: &cassandra
  image: cassandra:5.0.5
  # The image has no variables for these two. With its default, a commit is acknowledged before it is on disk.
  entrypoint:
    - sh
    - -ec
    - |
      sed -i -e '$$a commitlog_sync: batch' -e '$$a paxos_variant: v2' \
        -e '/^commitlog_sync/d' -e '/^paxos_variant/d' /etc/cassandra/cassandra.yaml
      exec docker-entrypoint.sh cassandra -f
  environment:
    CASSANDRA_CLUSTER_NAME: isotach
    CASSANDRA_SEEDS: cassandra1
    CASSANDRA_ENDPOINT_SNITCH: GossipingPropertyFileSnitch
    MAX_HEAP_SIZE: 2G
  restart: unless-stopped
  stop_grace_period: 1m
  healthcheck:
    test: [CMD-SHELL, nodetool statusbinary | grep -qx running]
    interval: 15s
    start_period: 5m

services:
  gateway1:
    <<: *gateway
    ports: ["127.0.0.1:8815:8815", "127.0.0.1:8080:8080"]
  gateway2:
    <<: *gateway
    ports: ["127.0.0.1:8816:8815", "127.0.0.1:8081:8080"]

  # Nodes join one at a time, and know each other by addresses that must outlast a restart.
  cassandra1:
    <<: *cassandra
    networks: {cassandra: {ipv4_address: 172.29.81.11}}
    volumes: ["cassandra1:/var/lib/cassandra"]
  cassandra2:
    <<: *cassandra
    networks: {cassandra: {ipv4_address: 172.29.81.12}}
    volumes: ["cassandra2:/var/lib/cassandra"]
    depends_on: {cassandra1: {condition: service_healthy}}
  cassandra3:
    <<: *cassandra
    networks: {cassandra: {ipv4_address: 172.29.81.13}}
    volumes: ["cassandra3:/var/lib/cassandra"]
    depends_on: {cassandra2: {condition: service_healthy}}

  # Only its S3 front, which asks for the keys, listens beyond the container.
  s3:
    image: &seaweedfs chrislusf/seaweedfs:4.18
    entrypoint: [weed]
    command:
      - server
      - -s3
      - -dir=/data
      - -ip=127.0.0.1
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
    environment: *keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]
    restart: unless-stopped
  bucket:
    image: *seaweedfs
    network_mode: service:s3
    entrypoint:
      - sh
      - -c
      - |
        ask() { echo "$$1" | weed shell -master=127.0.0.1:9333 -filer=127.0.0.1:8888; }
        until ask s3.bucket.list | grep -qw lake; do ask 's3.bucket.create -name lake'; sleep 1; done

networks:
  # The nodes have no passwords, so only the gateways join them.
  cassandra:
    internal: true
    ipam:
      config: [{subnet: 172.29.81.0/24, ip_range: 172.29.81.128/25}]

volumes:
  cassandra1:
  cassandra2:
  cassandra3:
  s3:
