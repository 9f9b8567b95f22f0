package harness

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// Usage is what a process has spent since it started.
type Usage struct {
	CPU        time.Duration // user plus system, in steps of 10 ms
	System     time.Duration // the part of CPU that was spent in the kernel
	Memory     int64         // the resident set now, in bytes
	PeakMemory int64         // the largest resident set, in bytes
}

// clockTick is the unit of the times in /proc, the same on every architecture
// that Parallax supports.
const clockTick = 10 * time.Millisecond

// Usage measures a running process. It needs Linux.
func (p *Process) Usage() Usage {
	p.t.Helper()
	usage, err := readUsage(p.cmd.Process.Pid)
	must(p.t, err, "measuring %s through Linux's /proc", p)
	return usage
}

// ResetPeak has PeakMemory start again from the present resident set.
func (p *Process) ResetPeak() {
	p.t.Helper()
	const resetPeak = "5" // see proc_pid_clear_refs(5)
	err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.cmd.Process.Pid), []byte(resetPeak), 0)
	must(p.t, err, "resetting the peak memory of %s", p)
}

// Usage adds up the region's brokers, bookies and Consul. All must be up.
func (c *Cluster) Usage() Usage {
	c.t.Helper()
	usage, err := readUsage(c.Consul.PID())
	must(c.t, err, "measuring the Consul of %s through Linux's /proc", c.Name)
	for _, n := range c.Nodes() {
		usage = usage.Plus(n.Process().Usage())
	}
	return usage
}

// Plus adds up two processes' figures.
func (u Usage) Plus(o Usage) Usage {
	return Usage{CPU: u.CPU + o.CPU, System: u.System + o.System, Memory: u.Memory + o.Memory, PeakMemory: u.PeakMemory + o.PeakMemory}
}

func readUsage(pid int) (Usage, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return Usage{}, err
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return Usage{}, err
	}
	// Fields 14 and 15 are the times. Field 2 is in parentheses and may hold spaces.
	fromThird := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, resident, _ := strings.Cut(string(status), "VmRSS:")
	var user, system, peakKiB, residentKiB int64
	if _, err := fmt.Sscan(fromThird[14-3]+" "+fromThird[15-3]+" "+peak, &user, &system, &peakKiB); err != nil {
		return Usage{}, err
	}
	if _, err := fmt.Sscan(resident, &residentKiB); err != nil {
		return Usage{}, err
	}
	return Usage{
		CPU: time.Duration(user+system) * clockTick, System: time.Duration(system) * clockTick,
		Memory: residentKiB << 10, PeakMemory: peakKiB << 10,
	}, nil
}
