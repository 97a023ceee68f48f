#!/bin/sh
# A deploy that cannot be undone waits for two approvals. The arguments stand in for
# the people who would read "meshd inbox" and answer. Needs jq.
#
#   run.sh alice bob    deploys
#   run.sh alice        fails after 10 s, with nothing deployed; so does "alice alice"
set -eu
cd "$(dirname "$0")"
. ../workers.sh

start_workers build deploy
id=$(meshd flow run flow.yaml 1.4.2 --detach)

# The trace tells this flow's question from any other in the inbox.
trace=$(meshd flow show "$id" --json | jq -r .trace)
until question=$(meshd inbox --json | jq -er --arg trace "$trace" '.[] | select(.trace == $trace).id'); do
	[ "$(meshd flow show "$id" --json | jq -r .state)" = running ] || exit 1
	sleep 0.1
done
meshd inbox --skill release

for name; do
	meshd answer "$question" approve --as "$name" || echo "$name is refused with $?"
done
meshd flow wait "$id"
