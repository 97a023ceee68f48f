#!/bin/sh
# An order cannot be shipped, so it is refunded and then restocked. The flow ends
# "undone", and the exit code is 1. This one goes through:
#
#   run.sh '{"item": "tea", "price": 12, "to": "Lisbon"}'
set -eu
cd "$(dirname "$0")"
. ../workers.sh

export LEDGER="$dir/ledger"
order='{"item": "tea", "price": 12, "to": "Atlantis"}'
start_workers reserve charge ship refund restock
meshd flow run flow.yaml "${1:-$order}" || code=$?

echo "The ledger:"
cat "$LEDGER"
exit "${code:-0}"
