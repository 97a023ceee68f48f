#!/bin/sh
# Two pushes are read twice, as after a crash, and each is tested once. Needs jq.
set -eu
cd "$(dirname "$0")"
. ../workers.sh

start_workers test
start=$(meshd emit push.web 4f2a9c1)
meshd emit push.api 77be0d3 >/dev/null

for reading in first second; do
	ids=$(meshd events 'push.*' --from "$start" --json | ./add-tasks.sh test | xargs)
	echo "the $reading reading gives the tasks $ids"
done
echo "$ids" | xargs meshd task wait
