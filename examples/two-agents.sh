#!/bin/sh
# Two agents in two worktrees of one repository, and neither overwrites the other.
set -eu
dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
git init -q "$dir/main"
cd "$dir/main"
mkdir src && touch src/api.go README.md && git add .
git -c user.name=example -c user.email=example@example.com commit -qm "Start"
git worktree add -q ../writer

# With --pid, a crashed agent's claims end with it.
meshd claim src/ --as coder --pid $$ --reason "renaming the endpoint"

cd ../writer
meshd claim README.md --as writer
meshd claim src/api.go --as writer 2>&1 || echo "writer is refused with $?, and waits"
meshd claim src/api.go --as writer -w 1m &

meshd release --as coder
wait $!
meshd release --as writer
