// Package ship tests what an operator installs: the chart, the image and the binary.
// Run it with `make test-ship`.
package ship
