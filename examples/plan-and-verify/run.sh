#!/bin/sh
# A planner finds the files that say "colour", coders change them in parallel, a
# verifier sends one back for repair, and the commits are merged. Needs git and jq.
set -eu
cd "$(dirname "$0")"
. ../workers.sh

export REPO="$dir/repo"
export GIT_AUTHOR_NAME=example GIT_AUTHOR_EMAIL=example@example.com
export GIT_COMMITTER_NAME=example GIT_COMMITTER_EMAIL=example@example.com
git init -q "$REPO"
echo "one colour" >"$REPO/easy.txt"
echo "colour upon colour" >"$REPO/hard.txt"
echo "plain" >"$REPO/other.txt"
git -C "$REPO" add .
git -C "$REPO" commit -qm Start

start_workers plan code verify merge
id=$(meshd flow run flow.yaml "{\"base\": \"$(git -C "$REPO" rev-parse HEAD)\"}" --detach)
meshd flow wait "$id"

merged=$(meshd flow show "$id" --json | jq -r '.steps.merge.result | fromjson.commit')
git -C "$REPO" --no-pager log --graph --format=%s "$merged"
git -C "$REPO" --no-pager grep -h '' "$merged"
