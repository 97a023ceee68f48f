#!/bin/sh
exec jq -r '"tested \(.data)"'
