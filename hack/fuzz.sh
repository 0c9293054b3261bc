#!/bin/sh
# Runs every fuzz target in the checkout for the given time, such as 30s. Go takes
# only one target at a time.
set -eu

targets=$(git grep --untracked -o '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' | sed 's/:func /:/')
if [ -z "$targets" ]; then
	echo "no fuzz target was found" >&2
	exit 1
fi
for target in $targets; do
	package=./$(dirname "${target%:*}")
	echo "${target##*:} in $package"
	go test -vet=off -run='^$' -fuzz="^${target##*:}\$" -fuzztime="$1" "$package"
done
