#!/bin/sh
# Six builds start at once, here or on six machines, and at most two run at a time.
set -eu

for target in api web cli docs mobile worker; do
	meshd lock builds --slots 2 --as "$target" -- sh -c '
		echo "start $1"
		sleep 0.3 # the build
		echo "end $1"' build "$target" &
done
wait
