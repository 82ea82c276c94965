#!/bin/sh
# Says what a fresh machine lacks. Usage: check-tools.sh go | python INTERPRETER
set -eu

lacks() {
	echo "$*" >&2
	exit 1
}

case $1 in
go)
	wanted=$(sed -n 's/^go //p' go.mod)
	command -v go >/dev/null || lacks "Isotach needs Go $wanted or newer, and there is no go on PATH. See https://go.dev/doc/install."
	go list -m >/dev/null || lacks "Isotach needs Go $wanted or newer. See https://go.dev/doc/install."
	;;
python)
	"$2" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
		lacks "Isotach needs Python 3.11 or newer, which $2 is not. Install one, and name it: make PYTHON=python3.12"
	"$2" -c 'import ensurepip, venv' 2>/dev/null ||
		lacks "$2 cannot make virtual environments. On Debian and Ubuntu, install the package python3-venv."
	;;
esac
