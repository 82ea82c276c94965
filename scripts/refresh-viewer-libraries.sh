#!/bin/sh
# Rewrites web/viewer/third_party from npm. To upgrade, change a version here, run this and commit the result.
set -eu

target=$(cd "$(dirname "$0")/../web/viewer" && pwd)/third_party
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
mkdir third_party

# take FOLDER PACKAGE@VERSION FILE...
take() {
	folder=third_party/$1 package=$2
	shift 2
	mkdir "$folder"
	tar -xzf "$(npm pack --silent "$package")"
	(cd package && cp LICENSE "$@" "../$folder")
	echo "$package" >"$folder/VERSION"
	rm -rf package
}

take leaflet leaflet@1.9.4 dist/leaflet.js dist/leaflet.css
take uplot uplot@1.6.32 dist/uPlot.iife.min.js dist/uPlot.min.css
take flechette @uwdata/flechette@2.8.1 dist/flechette.min.js
take topojson topojson-client@3.1.0 dist/topojson-client.min.js
take world-atlas world-atlas@2.0.2 land-50m.json

rm -rf "$target"
mv third_party "$target"
