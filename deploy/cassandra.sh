#!/usr/bin/env bash
# Runs Apache Cassandra on this machine's loopback. docs/cassandra.md explains it.
set -euo pipefail

usage() {
	cat >&2 <<END
Usage: $0 COMMAND

  start [COUNT]       start a new cluster of 1 or 3 nodes, or the stopped nodes of an existing one
  add                 join one more node to the running cluster
  stop [NODE]         stop all nodes, or one; the data stays
  kill [NODE]         the same without warning, as in a crash
  status              list the nodes
  tool NODE ARGS...   run nodetool on a node
  fetch               only download Cassandra

Node N listens on 127.0.0.N. These variables change the defaults:

  CASSANDRA_DIR       where the nodes keep their data and logs (cassandra-data)
  CASSANDRA_PORT      a new cluster's port for clients; it takes the next ten too (9042)
  CASSANDRA_SITES     new nodes' data centres, a word for each node (datacenter1)
  CASSANDRA_HEAP      each node's heap (1g)
  CASSANDRA_JVM       further options for Java
  CASSANDRA_SETTINGS  further lines for cassandra.yaml
  CASSANDRA_OWNER     a process id: the nodes are killed when it ends
END
	exit 2
}

fail() {
	echo "$*" >&2
	exit 1
}

here=$(cd "$(dirname "$0")" && pwd)
jars=$(dirname "$here")/.tools/cassandra-$(cksum <"$here/cassandra/pom.xml" | cut -d' ' -f1)
java=${JAVA_HOME:+$JAVA_HOME/bin/}java
folder=${CASSANDRA_DIR:-cassandra-data}
[[ $folder == /* ]] || folder=$PWD/$folder
port=$(cat "$folder/port" 2>/dev/null || echo "${CASSANDRA_PORT:-9042}")
max_nodes=9
start_seconds=600

fetch() {
	"$java" -version 2>&1 | grep -E 'version "(11|17)[."]' >/dev/null ||
		fail "Cassandra 5.0 needs Java 11 or 17. Install one (on Debian, openjdk-17-jre-headless), and name it with JAVA_HOME."
	[[ ! -d $jars/lib ]] || return 0
	command -v mvn >/dev/null || fail "Cassandra is fetched with Maven, and there is no mvn on PATH. On Debian, install maven."
	echo "Fetching Cassandra into $jars" >&2
	mkdir -p "$jars/$$"
	mvn --batch-mode --quiet --file "$here/cassandra/pom.xml" dependency:copy-dependencies \
		-DincludeScope=runtime -DoutputDirectory="$jars/$$/lib" >&2
	mv "$jars/$$/lib" "$jars/" || [[ -d $jars/lib ]] # another fetch may have come first
	rm -r "${jars:?}/$$"
}

nodes() {
	for node in $(seq $max_nodes); do
		[[ ! -d $folder/node$node ]] || echo "$node"
	done
}

# Prints a node's process id if it runs. The id alone might have gone to another process since.
process_of() {
	local pid
	pid=$(cat "$folder/node$1/pid" 2>/dev/null) &&
		[[ $(ps -ww -o args= -p "$pid") == *"storagedir=$folder/node$1 "* ]] && echo "$pid"
}

running() { process_of "$1" >/dev/null; }

jmx_port() { echo $((port + 1 + $1)); }

launch() {
	local node=$1 home=$folder/node$1 ring_delay=${2:-1000} sites
	mkdir -p "$home/triggers"
	read -ra sites <<<"${CASSANDRA_SITES:-}"
	[[ -f $home/cassandra-rackdc.properties ]] ||
		printf 'dc=%s\nrack=rack1\n' "${sites[node - 1]:-datacenter1}" >"$home/cassandra-rackdc.properties"
	cat "$here/cassandra/cassandra.yaml" - >"$home/cassandra.yaml" <<END
listen_address: 127.0.0.$node
rpc_address: 127.0.0.$node
native_transport_port: $port
storage_port: $((port + 1))
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters:
      - seeds: "$(cat "$folder/seeds")"
${CASSANDRA_SETTINGS:-}
END
	: >"$home/log"
	# shellcheck disable=SC2086 # CASSANDRA_JVM holds several words
	nohup "$java" -Dcassandra.storagedir="$home" @"$here/cassandra/jvm.options" -Xmx"${CASSANDRA_HEAP:-1g}" ${CASSANDRA_JVM:-} \
		-javaagent:"$(echo "$jars"/lib/jamm-*.jar)" -cp "$home:$here/cassandra:$jars/lib/*" \
		-Dcassandra.triggers_dir="$home/triggers" -Dcassandra.ring_delay_ms="$ring_delay" \
		-Dcassandra.jmx.local.port="$(jmx_port "$node")" \
		org.apache.cassandra.service.CassandraDaemon </dev/null >>"$home/log" 2>&1 &
	local pid=$!
	echo $pid >"$home/pid"
	until running "$node" || ! kill -0 $pid 2>/dev/null; do sleep 0.1; done # it is still a shell at first
	if [[ -n ${CASSANDRA_OWNER:-} ]]; then
		(
			while kill -0 "$CASSANDRA_OWNER" && kill -0 $pid; do sleep 1; done
			kill -KILL $pid
		) </dev/null >/dev/null 2>&1 &
	fi
}

# A node is ready when it takes clients and sees the others that run.
ready() {
	local log=$folder/node$1/log other
	grep -q 'Startup complete' "$log" || return 1
	for other in $(nodes); do
		if [[ $other != "$1" ]] && running "$other"; then
			[[ $(grep -E "/127.0.0.$other:[0-9]+ is now (UP|DOWN)" "$log" | tail -n 1) == *UP ]] || return 1
		fi
	done
}

await() {
	local node hosts=
	for node in $(nodes); do
		until sleep 0.3 && ready "$node" && running "$node"; do
			if ! running "$node" || ((SECONDS > start_seconds)); then
				tail -n 20 "$folder/node$node/log" >&2
				fail "Node $node did not start. Its log is $folder/node$node/log."
			fi
		done
		hosts+=${hosts:+,}127.0.0.$node:$port
	done
	echo "cassandra://$hosts"
}

start() {
	local count=${1:-} existing node seeds=
	existing=$(($(nodes | wc -l)))
	if ((existing == 0)); then
		[[ ${count:=1} == [13] ]] || fail "A new cluster has 1 or 3 nodes, not $count."
		fetch
		for node in $(seq "$count"); do
			mkdir -p "$folder/node$node"
			seeds+=${seeds:+,}127.0.0.$node:$((port + 1))
		done
		echo "$port" >"$folder/port"
		echo "$seeds" >"$folder/seeds"
	else
		[[ ${count:-$existing} == "$existing" ]] ||
			fail "The cluster in $folder has $existing node(s), not $count. Grow it with add, or name another folder with CASSANDRA_DIR."
		fetch
	fi
	for node in $(nodes); do
		running "$node" || launch "$node"
	done
	await
	# A keyspace gets as many replicas as there are nodes known to hold tokens.
	((existing > 0 || count == 1)) || for node in $(nodes); do
		until [[ $( (tool "$node" status) | grep -c '^UN') == "$count" ]]; do
			((SECONDS < start_seconds)) && running "$node" || fail "Node $node does not find the others. See $folder/node$node/log."
		done
	done
}

add() {
	local node last=0
	for node in $(nodes); do
		running "$node" || fail "Node $node is stopped, and a node joins only while all others run. Use start."
		last=$node
	done
	((last > 0)) || fail "There is no cluster in $folder. Use start."
	((last < max_nodes)) || fail "This script runs at most $max_nodes nodes."
	# The others must have heard of the node, and send it their writes, before it copies their data.
	launch $((last + 1)) 10000
	await
}

end() {
	local signal=$1 node pid chosen=${2:-$(nodes)}
	for node in $chosen; do
		[[ -d $folder/node$node ]] || fail "There is no node $node in $folder."
		if pid=$(process_of "$node"); then kill -CONT "$pid" && kill -"$signal" "$pid"; fi
	done
	for node in $chosen; do
		while running "$node"; do sleep 0.3; done
	done
}

status() {
	for node in $(nodes); do
		echo "node $node on 127.0.0.$node:$port: $(running "$node" && echo running || echo stopped)"
	done
}

tool() {
	running "$1" || fail "Node $1 in $folder does not run."
	exec "$java" @"$here/cassandra/jvm.options" -XX:TieredStopAtLevel=1 -Xmx128m -cp "$here/cassandra:$jars/lib/*" \
		-Dlog.level=WARN org.apache.cassandra.tools.NodeTool --host 127.0.0.1 --port "$(jmx_port "$1")" "${@:2}"
}

case ${1:-}:$# in
start:[12] | add:1 | status:1 | fetch:1) "$@" ;;
stop:[12]) end TERM "${2:-}" ;;
kill:[12]) end KILL "${2:-}" ;;
tool:*) (($# > 2)) || usage && "$@" ;;
*) usage ;;
esac
