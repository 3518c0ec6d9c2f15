//go:build e2e && !slow

package e2e

// The build tag slow turns samples into whole matrices.
const slow = false
