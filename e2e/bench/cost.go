package main

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
)

// cost is where the machine's time went during a run.
type cost struct {
	elapsed time.Duration
	cpu     time.Duration // of the servers
	kernel  time.Duration // the part of cpu that is system time
	client  time.Duration // the CPU of this process, which has the clients and the relays
	idle    time.Duration // of all cores, waiting for the disk or for nothing
}

// reading is the counters behind a cost at one moment.
type reading struct {
	at                        time.Time
	cpu, kernel, client, idle time.Duration
}

func (p *pair) read() reading {
	servers := p.usage()
	r := reading{at: time.Now(), cpu: servers.CPU, kernel: servers.System}

	var own syscall.Rusage
	require.NoError(p.t, syscall.Getrusage(syscall.RUSAGE_SELF, &own))
	r.client = time.Duration(own.Utime.Nano() + own.Stime.Nano())

	stat, err := os.ReadFile("/proc/stat")
	require.NoError(p.t, err)
	var busy, idle, ioWait int64 // in hundredths of a second
	_, err = fmt.Sscanf(string(stat), "cpu %d %d %d %d %d", &busy, &busy, &busy, &idle, &ioWait)
	require.NoError(p.t, err)
	r.idle = time.Duration(idle+ioWait) * 10 * time.Millisecond
	return r
}

func (p *pair) since(before reading) cost {
	now := p.read()
	return cost{
		elapsed: now.at.Sub(before.at),
		cpu:     now.cpu - before.cpu,
		kernel:  now.kernel - before.kernel,
		client:  now.client - before.client,
		idle:    now.idle - before.idle,
	}
}
