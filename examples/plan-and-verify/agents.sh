#!/bin/sh
# Each attempt works in a clone of its own, as it would on another machine.
set -eu
payload=$(cat)
field() { printf '%s' "$payload" | jq -r "$1"; }

clone=$(mktemp -d)
trap 'rm -rf "$clone"' EXIT
git clone -q "$REPO" "$clone"
cd "$clone"

check_out() { git checkout -q --detach "$(git rev-parse --verify --end-of-options "$1^{commit}")"; }

# A branch for each fence keeps a late attempt from overwriting its successor. The ID
# goes in an object, since a bare one could read as a JSON number.
publish() {
	git push -q origin "HEAD:refs/heads/attempt-$MESHD_FENCE"
	printf '{"commit": "%s"}\n' "$(git rev-parse HEAD)"
}

case $1 in
plan)
	check_out "$(field .base)"
	git grep -l colour | jq -Rn '[inputs]'
	;;
code)
	# A repair gets {input, result, issues}, and goes on from the commit that failed.
	check_out "$(field '.result.commit // .base')"
	file=$(field '.input.file // .file')
	# This coder is careless: it mends only the first word of each line.
	mended=$(sed s/colour/color/ <"$file")
	printf '%s\n' "$mended" >"$file"
	git commit -qam "$(field 'if .issues then "Repair" else "Edit" end') $file"
	publish
	;;
verify)
	check_out "$(field .result.commit)"
	git grep -n colour -- "$(field .input.file)" | jq -Rn '[inputs] | {ok: (. == []), issues: .}'
	;;
merge)
	check_out "$(field .base)"
	field '.commits[]' | xargs git merge -q -m "Merge the edits" --end-of-options >&2
	publish
	;;
esac
