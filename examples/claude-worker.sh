#!/bin/sh
# Has Claude Code do tasks. Needs claude and jq.
#
#   echo "Label this ticket as bug or question. Print only the label." >triage.txt
#   meshd work --cap triage -- examples/claude-worker.sh triage triage.txt [CLAUDE-FLAG]...
#
# It charges the tokens to the task's budget, waits out rate limits without using up
# retries, and shows the model what people have lately corrected. Whoever adds a task
# writes part of the prompt, so allow only the tools that you would allow them.
#
# It is tested against a stand-in for "claude -p --output-format json", not the real one.
set -eu
cap=${1:?name the capability} instructions=${2:?name the file with the prompt}
shift 2

# Corrections are left out of the version, so that it changes only with the file.
version=$(cksum <"$instructions")
decisions=$(meshd feedback --cap "$cap")
corrections=$(printf '%s' "$decisions" | jq -cs '
	map(select(.action == "correct")) | sort_by(.decided) | .[-10:][]
	| {input, output, correction, reason} | map_values(.[:2000])')

prompt() {
	cat -- "$instructions"
	if [ -n "$corrections" ]; then
		printf '\nPeople corrected these earlier answers:\n%s\n' "$corrections"
	fi
	printf '\nThe task:\n'
	cat
}

# A call that fails may still print a reply, with the reason and the tokens used.
code=0
reply=$(prompt | claude -p --output-format json "$@") || code=$?
field() { printf '%s' "$reply" | jq "$@"; }
if [ "$(field -r .type 2>/dev/null)" != result ]; then
	printf 'claude exited with %s and gave no result: %s\n' "$code" "$reply" >&2
	exit 1
fi

tokens=$(field '[.usage | .input_tokens, .output_tokens, .cache_creation_input_tokens, .cache_read_input_tokens] | add // 0')
model=$(field -r '.modelUsage // {} | to_entries | max_by(.value.outputTokens).key // "unknown"')
meshd task spend "$tokens" "model=$model" "tokens=$tokens" "prompt_version=${version%% *}" || {
	[ $? -ne 77 ] || exit 65 # past the budget, a retry would only spend more
	exit 1
}

# An API error has the subtype "success" too; is_error tells them apart.
if [ "$code" -eq 0 ] && field -e '.subtype == "success" and (.is_error | not)' >/dev/null; then
	field -j .result
	exit
fi
field -r '.result // .subtype' >&2
if field -e '(.api_error_status | IN(429, 529)) or (.result // "" | test("(rate|usage).limit|hit your.* limit"; "i"))' >/dev/null; then
	exit 75
fi
exit 1
