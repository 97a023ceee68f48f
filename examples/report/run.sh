#!/bin/sh
# Three analysts feed one report, and the market analyst is down. The report is written
# all the same: the flow ends "partial", names what is missing, and exits with 0.
set -eu
cd "$(dirname "$0")"
. ../workers.sh

start_workers sales support write # add market, and the flow ends "done"
meshd flow run flow.yaml March
