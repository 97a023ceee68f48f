#!/bin/sh
set -eu
payload=$(cat)

case $1 in
build) printf 'shop-%s.tar' "$payload" ;;
deploy) printf '%s is live' "$payload" ;;
esac
