#!/bin/sh
# Adds a task for each event on stdin, with the event as its payload. Needs jq.
#
#   meshd events 'push.*' -f --json | add-tasks.sh CAP
#
# The event's index is the task's key, so a restart or a second copy adds nothing
# twice. A key lasts as long as its task is kept, at most 7 days after it ends: give
# --from, if the journal reaches further back than that.
set -eu
cap=${1:?name the capability that the tasks need}

while IFS= read -r event; do
	index=$(printf '%s' "$event" | jq -er .index)
	printf '%s' "$event" | meshd task add - --needs "$cap" --key "$cap/event-$index"
done
