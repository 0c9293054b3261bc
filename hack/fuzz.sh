#!/bin/sh
# Runs every fuzz target in the checkout for the given time, such as 30s. It builds
# the test binaries itself, to instrument only berth's code: `go test -fuzz` would
# compile four SDKs again, and spend its time exploring them.
set -eu

targets=$(git grep --untracked -o '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' | sed 's/:func /:/')
if [ -z "$targets" ]; then
	echo "no fuzz target was found" >&2
	exit 1
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for target in $targets; do
	package=./$(dirname "${target%:*}")
	echo "${target##*:} in $package"
	go test -c -vet=off -gcflags='./internal/...=-d=libfuzzer' -o "$work/fuzz.test" "$package"
	(cd "$package" && "$work/fuzz.test" -test.run='^$' -test.fuzz="^${target##*:}\$" -test.fuzztime="$1" \
		-test.fuzzminimizetime=2s -test.fuzzcachedir="$(go env GOCACHE)/fuzz/berth")
done
