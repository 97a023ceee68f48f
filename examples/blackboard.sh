#!/bin/sh
# Three specialists share what they find on the board, within one budget. None of
# them knows the others: an editor reads the board once they are done.
set -eu
case=case-$$

specialist() {
	if meshd board add "$case/tokens" "$2" --max 1000 --ttl 1h >/dev/null 2>&1; then
		meshd board put "$case/findings/$1" "$3" --if-version 0 --ttl 1h >/dev/null
	else
		echo "$1 is over the budget"
	fi
	meshd emit "$case.done" "$1" >/dev/null
}

start=$(meshd emit "$case.opened" "checkout is slow")
specialist logs 400 "timeouts began at 09:14" &
specialist deploys 500 "release 42 went out at 09:12" &
specialist traces 1200 "never written" &

# Following from an index misses nothing, however late the reader starts.
mkfifo "${fifo:=$(mktemp -u)}"
meshd events "$case.done" --from "$start" -f >"$fifo" &
head -n 3 "$fifo" >/dev/null
kill $! && rm "$fifo"
wait

meshd board list "$case/findings/"
echo "tokens spent: $(meshd board get "$case/tokens")"
