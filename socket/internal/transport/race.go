//go:build race

package transport

// The race detector learns that a write comes before its read only from the ordinary system calls.
const raceDetector = true
