#!/bin/sh
# Builds release archives and Python wheels: for this machine, and without SQL for some others.
# Usage: package.sh FOLDER VERSION PYTHON [SYSTEM/PROCESSOR...]
set -eu
into=$1 version=$2 python=$3
shift 3

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$into"

wheel() { "$python" -m pip wheel --quiet --no-deps --wheel-dir "$1" ./python; }

# release builds for the platform that Go's environment names.
release() {
	name=isotach-$version-$(go env GOOS)-$(go env GOARCH)
	root=$scratch/$name
	go build -tags disable_grpc_modules -ldflags "-s -w -X main.version=$version" -o "$root/bin/isotach" ./cmd/isotach
	scripts/collect-licences.sh "$root/licences"
	(
		export ISOTACH_WHEEL_COMMAND="$root/bin/isotach" ISOTACH_WHEEL_LICENCES="$root/licences"
		wheel "$into"
	)
	cp "$scratch"/*.whl python/src/isotach/spark/isotach-spark.jar "$root"
	# By name, so that no secret of a trial in deploy/ goes out.
	cp -R --parents README.md docs deploy/isotach.service deploy/isotach.yaml deploy/kubernetes/gateways.yaml deploy/kubernetes/settings.yaml "$root"
	tar --create --gzip --owner=0 --group=0 --mode=u+rwX,go=rX --sort=name --file "$into/$name.tar.gz" --directory "$scratch" "$name"
}

# The client alone, for the archives and for every other platform.
(
	export ISOTACH_WHEEL_COMMAND=none
	wheel "$scratch"
)
cp "$scratch"/*.whl python/src/isotach/spark/isotach-spark.jar "$into"

release
for target; do
	[ "$target" = "$(go env GOOS)/$(go env GOARCH)" ] || (
		export GOOS="${target%/*}" GOARCH="${target#*/}" CGO_ENABLED=0 ISOTACH_WHEEL_TARGET="$target"
		release
	)
done
cd "$into"
sha256sum -- *.tar.gz *.whl *.jar >SHA256SUMS
