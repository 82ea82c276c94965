#!/bin/sh
# Copies the licences of what the command bundles into a folder. Usage: collect-licences.sh FOLDER
set -eu
into=$1

# copy FOLDER NAME fails if the folder has no licence.
copy() {
	found=$(find "$1" -maxdepth 1 -type f \( -iname '*licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' -o -name PATENTS \) ! -name '*.go')
	[ -n "$found" ] || return 1
	echo "$found" | while read -r file; do
		install -D -m 644 "$file" "$into/$2/${file##*/}"
	done
}

insist() {
	copy "$1" "$2" || {
		echo "$2 has no licence in $1" >&2
		exit 1
	}
}

list() { go list -deps -f "{{if and .Module (not .Module.Main)}}$1{{end}}" ./cmd/isotach; }

modules=$(list '{{.Module.Path}} {{.Module.Dir}}')
echo "$modules" | sort -u | while read -r name folder; do insist "$folder" "$name"; done
# Some packages have one of their own.
list '{{.ImportPath}} {{.Dir}}' | while read -r name folder; do copy "$folder" "$name" || true; done
for folder in web/viewer/third_party/*; do insist "$folder" "viewer/${folder##*/}"; done
copy "$(go env GOROOT)" go || insist "$(go list -m -f '{{.Dir}}' golang.org/x/sys)" go # Debian moves Go's, which is the same
