#!/bin/sh
set -eu
payload=$(cat)

case $1 in
sales) printf 'up 4%% in %s' "$payload" ;;
support) printf '31 tickets in %s' "$payload" ;;
market) printf 'two new rivals in %s' "$payload" ;;
write) printf 'REPORT\n%s\n' "$payload" ;;
esac
