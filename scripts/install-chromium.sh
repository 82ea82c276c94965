#!/bin/sh
# Installs Debian's Chromium for the viewer's tests, if there is none and that needs no password.
# Where it cannot, the tests say what to do: they are skipped, or in CI they fail.
set -u

for name in chromium chromium-browser google-chrome; do
	command -v $name >/dev/null && exit 0
done
if grep -qsx 'ID=debian' /etc/os-release; then
	elevate='sudo -n'
	[ "$(id -u)" -eq 0 ] && elevate=
	$elevate sh -c 'apt-get update -qq &&
		DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core' >/dev/null &&
		exit 0
fi
echo "Could not install Chromium. The viewer's tests need chromium, chromium-browser or google-chrome on PATH." >&2
