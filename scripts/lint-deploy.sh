#!/bin/sh
# Checks deploy/ as far as that goes without a container engine. Usage: lint-deploy.sh BIN_OF_THE_LINTERS
set -eu

compose_version=5.5.1
compose=.tools/docker-compose-$compose_version/bin/docker-compose
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

skip() {
	echo "Not checked: $*" >&2
	[ -z "${CI:-}" ]
}

"$1/hadolint" deploy/Dockerfile
"$1/kubernetes-validate" --strict --quiet deploy/kubernetes/*.yaml

if [ ! -x $compose ] && command -v micromamba >/dev/null; then
	micromamba create --quiet --yes --prefix "$PWD/${compose%/bin/*}" --override-channels --channel conda-forge docker-compose=$compose_version
fi
if [ -x $compose ]; then
	S3_SECRET=unused $compose --file deploy/compose.yaml config --quiet
else
	skip 'the compose file, as its linter is installed with micromamba, which is not on PATH.'
fi

scripts/install-package.sh systemd-analyze systemd
if command -v systemd-analyze >/dev/null; then
	# It wants the program to exist, and only warns of a setting that it does not know.
	sed 's|/opt/isotach/bin/isotach|/bin/true|' deploy/isotach.service >"$scratch/isotach.service"
	systemd-analyze verify --recursive-errors=no "$scratch/isotach.service" >"$scratch/said" 2>&1 || echo 'isotach.service is refused' >>"$scratch/said"
	if grep -F isotach.service "$scratch/said" >&2; then
		exit 1
	fi
else
	skip 'the systemd unit, as systemd-analyze is not on PATH.'
fi
