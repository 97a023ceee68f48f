#!/bin/sh
# Three servers start one nightly job, and only one runs it. The lock keeps two from
# running at once; the key keeps a late one from running it again. If the job fails
# or its server dies, the key is not written, and the next server takes over.
set -eu

nightly() {
	meshd lock nightly --as "$1" -- sh -eu -c '
		if meshd board list "$2" --json | grep -q "\"key\""; then
			echo "$1 skips the job"
		else
			echo "$1 runs the job"
			meshd board put "$2" "$1" --fence "$MESHD_FENCE" --ttl 48h >/dev/null
		fi' nightly "$1" "nightly/$(date -u +%F)"
}

for server in server1 server2 server3; do
	nightly "$server" &
done
wait
