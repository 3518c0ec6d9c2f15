package doctor

import "syscall"

// freeDisk counts the blocks kept for root too, as whom the engine writes.
func freeDisk(path string) (bytes int64, known bool) {
	var stats syscall.Statfs_t
	if syscall.Statfs(path, &stats) != nil || stats.Blocks == 0 {
		return 0, false
	}
	return int64(stats.Bfree * uint64(stats.Bsize)), true
}
