# Settings for `isotach serve --config`. The keys are its flags; docs/deploy.md describes the installation.
store: /var/lib/isotach

# Make the first one with: isotach token add NAME --tokens /etc/isotach/tokens.yaml --read '*'
tokens: /etc/isotach/tokens.yaml
# public-read: [gfs]

# To serve the network, use ":8815" and ":8080", and give a certificate.
flight: 127.0.0.1:8815
http: 127.0.0.1:8080
# tls-cert: /etc/isotach/chain.pem
# tls-key: /etc/isotach/key.pem

# Under systemd, add the folder to the unit's ReadWritePaths.
# export-to: [/srv/exports]

query-memory: 512MiB
cache-memory: 512MiB
sql-memory: 1GiB
slow-query: 1s
drain: 10s
