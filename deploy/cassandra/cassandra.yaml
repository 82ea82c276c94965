# What the nodes of cassandra.sh share. It adds their addresses.
cluster_name: isotach
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
num_tokens: 16
storage_compatibility_mode: NONE

# A node that holds a tile answers from its own copy.
endpoint_snitch: GossipingPropertyFileSnitch
dynamic_snitch: false

# A write is on disk before it is acknowledged.
commitlog_sync: batch
commitlog_total_space: 512MiB

# Half the round trips for a commit.
paxos_variant: v2

# Tiles stay out of the heap, and one is found without reading its neighbours.
memtable_allocation_type: offheap_objects
sstable:
  selected_format: bti
column_index_size: 4KiB

# Dropping a keyspace frees its space.
auto_snapshot: false

# The nodes share a machine, which may be busy.
read_request_timeout: 10s
write_request_timeout: 10s
cas_contention_timeout: 5s
phi_convict_threshold: 12

crypto_provider:
  - class_name: org.apache.cassandra.security.JREProvider
