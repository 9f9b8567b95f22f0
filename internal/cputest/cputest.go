// Package cputest lets a benchmark report CPU time, which is steadier than the
// time that passes. It counts the whole process, the kernel's part included.
package cputest

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Spent returns the process's CPU time so far.
func Spent(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// PerGB starts to measure. Its result reports the CPU seconds for each GB since.
func PerGB(b *testing.B, bytesPerOp int) (report func()) {
	b.SetBytes(int64(bytesPerOp))
	b.ReportAllocs()
	start := Spent(b)
	return func() {
		b.ReportMetric((Spent(b)-start).Seconds()/(float64(b.N*bytesPerOp)/1e9), "cpu-s/GB")
	}
}
