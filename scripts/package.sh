#!/bin/sh
# Builds the release archive and the Python wheel. Usage: package.sh FOLDER VERSION PYTHON
set -eu
into=$1 version=$2 python=$3

name=isotach-$version-$(go env GOOS)-$(go env GOARCH)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
root=$scratch/$name

go build -ldflags "-s -w -X main.version=$version" -o "$root/bin/isotach" ./cmd/isotach
"$python" -m pip wheel --quiet --no-deps --wheel-dir "$root" ./python
scripts/collect-licences.sh "$root/licences"
# By name, so that no secret of a trial in deploy/ goes out.
cp -R --parents README.md docs deploy/isotach.service deploy/isotach.yaml deploy/kubernetes/gateways.yaml deploy/kubernetes/settings.yaml "$root"

mkdir -p "$into"
tar --create --gzip --owner=0 --group=0 --mode=u+rwX,go=rX --sort=name --file "$into/$name.tar.gz" --directory "$scratch" "$name"
cp "$root"/*.whl "$into"
cd "$into"
sha256sum -- *.tar.gz *.whl >SHA256SUMS
