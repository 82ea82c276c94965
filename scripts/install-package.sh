#!/bin/sh
# Installs Debian's packages for a check, if their command is missing and that needs no password.
# Where it cannot, the check is skipped, or in CI it fails. Usage: install-package.sh 'COMMAND...' PACKAGE...
set -u

for name in $1; do
	command -v "$name" >/dev/null && exit 0
done
shift
if grep -qsx 'ID=debian' /etc/os-release; then
	elevate='sudo -n'
	[ "$(id -u)" -eq 0 ] && elevate=
	$elevate sh -c "apt-get update -qq &&
		DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $*" >/dev/null &&
		exit 0
fi
echo "Could not install $*." >&2
