#!/bin/sh
# The ledger stands for the world outside the mesh: each run leaves a line in it.
set -eu
payload=$(cat)
printf '%s %s\n' "$1" "$payload" >>"$LEDGER"

case $1 in
reserve) printf 'reservation of %s' "$payload" ;;
charge) printf 'payment of %s' "$payload" ;;
ship)
	if [ "$payload" = Atlantis ]; then
		echo "no van goes to Atlantis" >&2
		exit 65 # a retry would not help
	fi
	printf 'parcel to %s' "$payload"
	;;
esac
