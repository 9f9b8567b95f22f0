package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"parallax/internal/clock"
)

const (
	// daemonPatience bounds the wait for a start, and for a stop, which takes up to 25 s by itself.
	daemonPatience = time.Minute
	daemonPoll     = 20 * time.Millisecond
)

var (
	daemonRoles = []string{"standalone", "broker", "bookie", "gateway", "proxy"}
	announced   = regexp.MustCompile(`msg="(messaging service is ready|bookie is ready|gateway is listening)"`)
)

func daemonCommand() *cobra.Command {
	action := func(name, short string, run func(*daemon) error) *cobra.Command {
		cmd := command(name+" ROLE", short, "daemon "+name+" standalone", func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || !slices.Contains(daemonRoles, args[0]) {
				return usageError(cmd, fmt.Errorf("ROLE must be one of %s", strings.Join(daemonRoles, ", ")))
			}
			d, err := openDaemon(cmd, args[0], args[1:])
			if err != nil {
				return err
			}
			defer d.pidFile.Close()
			return run(d)
		})
		cmd.Args, cmd.ValidArgs = cobra.ArbitraryArgs, daemonRoles
		cmd.Flags().SetInterspersed(false) // what follows ROLE is the role's
		cmd.Annotations = map[string]string{passesFlagsOn: "true"}
		return cmd
	}
	return group("daemon", "Run a role in the background, as pulsar-daemon does",
		action("start", "Start a role with the flags that follow it, and wait until it serves", (*daemon).start),
		action("stop", "Stop a role and wait for its end; with -force after it, kill it", (*daemon).stopAsAsked),
		action("restart", "Stop a role if it runs, and start it", func(d *daemon) error {
			if err := d.stop(syscall.SIGTERM); err != nil {
				return err
			}
			return d.start()
		}))
}

// daemon is a role that runs in the background. The process inherits a lock on
// its pid file, so a pid that has passed to another process is never signalled.
type daemon struct {
	cmd     *cobra.Command
	role    string
	args    []string
	pidFile *os.File
	logPath string
}

func openDaemon(cmd *cobra.Command, role string, args []string) (*daemon, error) {
	in := thisInstallation()
	logs := cmp.Or(os.Getenv("PULSAR_LOG_DIR"), in.path("logs"))
	pids := logs
	if in.dir != "" {
		pids = in.path("bin")
	}
	pids = cmp.Or(os.Getenv("PULSAR_PID_DIR"), pids)
	host, err := os.Hostname()
	if err := errors.Join(err, os.MkdirAll(logs, 0o755), os.MkdirAll(pids, 0o755)); err != nil {
		return nil, err
	}
	pidFile, err := os.OpenFile(filepath.Join(pids, "pulsar-"+role+".pid"), os.O_RDWR|os.O_CREATE, 0o644)
	return &daemon{cmd, role, args, pidFile, filepath.Join(logs, "pulsar-"+role+"-"+host+".log")}, err
}

// running takes the lock, unless the role's process has it.
func (d *daemon) running() bool {
	return syscall.Flock(int(d.pidFile.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil
}

func (d *daemon) start() error {
	if d.running() {
		return fmt.Errorf("%s is running already, by %s: stop it first", d.role, d.pidFile.Name())
	}
	log, err := os.OpenFile(d.logPath, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	earlier, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	process, err := d.launch(log)
	if err != nil {
		return err
	}
	ended, end := context.WithCancel(context.Background())
	go func() { _ = process.Wait(); end() }() // it outlives this program, unless it fails
	var logged []byte
	up := d.await(func() bool {
		over := ended.Err() != nil
		logged, _ = io.ReadAll(io.NewSectionReader(log, earlier, 1<<20))
		return over || announced.Match(logged)
	})
	switch {
	case ended.Err() != nil:
		lines := bytes.Split(bytes.TrimSpace(logged), []byte("\n"))
		return fmt.Errorf("%s did not start: %s (from %s)", d.role, bytes.TrimPrefix(lines[len(lines)-1], []byte("Error: ")), d.logPath)
	case !up:
		return fmt.Errorf("%s is still starting, as process %d: see %s", d.role, process.Process.Pid, d.logPath)
	}
	_, err = fmt.Fprintf(d.cmd.OutOrStdout(), "started %s as process %d, logging to %s\n", d.role, process.Process.Pid, d.logPath)
	return err
}

// launch starts the role in a session of its own, and records its pid.
func (d *daemon) launch(log *os.File) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	process := exec.Command(self, append([]string{d.role}, d.args...)...)
	if in := thisInstallation(); in.dir != "" {
		process.Args[0] = in.path("bin", "pulsar")
	} else if in.asPulsar {
		process.Args[0] = "./pulsar"
	}
	process.Stdout, process.Stderr, process.ExtraFiles = log, log, []*os.File{d.pidFile}
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(d.pidFile.Truncate(0), process.Start()); err != nil {
		return nil, err
	}
	_, err = d.pidFile.WriteAt(fmt.Appendln(nil, process.Process.Pid), 0)
	return process, err
}

func (d *daemon) stopAsAsked() error {
	switch strings.Join(d.args, " ") {
	case "":
		return d.stop(syscall.SIGTERM)
	case "-force", "--force":
		return d.stop(syscall.SIGKILL)
	}
	return usageError(d.cmd, fmt.Errorf("unexpected argument %q", d.args[0]))
}

func (d *daemon) stop(signal syscall.Signal) error {
	if !d.running() {
		note(d.cmd, "no %s to stop", d.role)
		return d.pidFile.Truncate(0)
	}
	text, err := os.ReadFile(d.pidFile.Name())
	pid, _ := strconv.Atoi(string(bytes.TrimSpace(text)))
	if err != nil || pid <= 0 {
		return errors.Join(fmt.Errorf("%s is being started, or %s was overwritten", d.role, d.pidFile.Name()), err)
	}
	if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("signalling process %d: %w", pid, err)
	}
	if !d.await(func() bool { return !d.running() }) {
		return fmt.Errorf("%s, process %d, has not stopped yet: see %s, or add -force", d.role, pid, d.logPath)
	}
	fmt.Fprintf(d.cmd.OutOrStdout(), "stopped %s\n", d.role)
	return d.pidFile.Truncate(0)
}

// await reports whether done came true before patience ran out or a signal came.
func (d *daemon) await(done func() bool) bool {
	ctx, cancel := context.WithTimeout(d.cmd.Context(), daemonPatience)
	defer cancel()
	for !done() {
		if !clock.Sleep(ctx, daemonPoll) {
			return false
		}
	}
	return true
}
