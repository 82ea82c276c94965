#!/bin/sh
# Fails if the generators would write anything other than what the tree holds. It changes nothing in the tree.
set -eu
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT

sources() {
	find . \( -name '.?*' -o -path ./data -o -path ./bench/work \) -prune -o \
		\( -name '*.go' -o -name '*.s' -o -name go.mod -o -name go.sum \) -print
}

sources | tar -cf - -T - | tar -xf - -C "$copy"
(cd "$copy" && sources | grep '\.s$' | xargs rm -f && cd internal/asmgen && go generate ./...)

stale=$( (sources && cd "$copy" && sources) | sort -u | while read -r file; do cmp -s "$file" "$copy/$file" || echo "$file"; done)
if [ -n "$stale" ]; then
	printf 'These differ from what internal/asmgen writes; run "make generate":\n%s\n' "$stale" >&2
	exit 1
fi
