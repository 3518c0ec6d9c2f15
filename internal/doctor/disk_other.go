//go:build !linux

package doctor

// freeDisk cannot look into the engine's virtual machine.
func freeDisk(string) (bytes int64, known bool) { return 0, false }
