package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

// cliPortOffset returns a --port-offset at which so many regions' ports, and
// the gateway's, are free, and holds them as harness.ReservePort does.
func cliPortOffset(t *testing.T, regions int) int {
	t.Helper()
	for range 100 {
		first := harness.ReservePort(t)
		offset := first - 6650
		free := cliHoldPort(t, 6640+offset) && cliHoldPort(t, 8070+offset)
		for i := range regions {
			free = free && (i == 0 || cliHoldPort(t, first+2*i)) && cliHoldPort(t, 8080+offset+2*i)
		}
		if free {
			return offset
		}
	}
	require.FailNow(t, "found no run of free ports")
	return 0
}

// cliHoldPort allows reuse only after binding, so that it fails for a port that
// another test has reserved.
func cliHoldPort(t *testing.T, port int) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	require.NoError(t, err)
	syscall.CloseOnExec(fd)
	t.Cleanup(func() { require.NoError(t, syscall.Close(fd)) })
	return port <= 65535 && syscall.Bind(fd, &syscall.SockaddrInet4{Port: port}) == nil &&
		syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1) == nil
}

// cliUp runs up in a working directory until it has printed its tour, and
// returns a user of its first region.
func cliUp(t *testing.T, dir string, regions int, env harness.Settings, flags ...string) (*harness.Process, cliUser) {
	t.Helper()
	offset := cliPortOffset(t, regions)
	up := harness.Start(t, harness.Command{Args: append([]string{"up", "--port-offset", strconv.Itoa(offset)}, flags...), Dir: dir, Env: env})
	up.WaitOutput("Press Ctrl-C to stop")
	require.Equal(t, regions, strings.Count(up.Stderr(), "messaging service is ready"))
	require.Contains(t, up.Stderr(), "gateway is listening")
	require.Equal(t, regions+1, strings.Count(up.Stderr(), "\n"), "the log is quiet:\n%s", up.Stderr())
	return up, cliUser{t, harness.Settings{"PULSAR_ADMIN_URL": fmt.Sprintf("http://localhost:%d", 8080+offset)}}
}

// cliPaste gives a shell the commands that up suggested, and returns their output.
func cliPaste(t *testing.T, up *harness.Process) string {
	t.Helper()
	_, suggested, found := strings.Cut(up.Stdout(), "Try this in another terminal:\n\n")
	require.True(t, found)
	suggested, _, _ = strings.Cut(suggested, "\n\n")
	output, err := exec.CommandContext(t.Context(), "sh", "-ec", suggested).CombinedOutput()
	require.NoError(t, err, "%s\n%s", suggested, output)
	return string(output)
}

func TestUpToursAndKeepsItsData(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	up, user := cliUp(t, dir, 3, nil)
	require.Regexp(t, `"hello from us-west" +arrived in us-east \(\d+ ms\) and us-cent \(\d+ ms\)\n`+
		` +"hello from us-east" +arrived in us-west \(\d+ ms\) and us-cent \(\d+ ms\)\n`+
		` +"hello from us-cent" +arrived in us-west \(\d+ ms\) and us-east \(\d+ ms\)\n`, up.Stdout())
	require.Contains(t, up.Stdout(), " drill region-loss --")
	pasted := cliPaste(t, up)
	require.Equal(t, []string{"hello"}, cliContents(pasted))
	require.Contains(t, pasted, `"replicationBacklog" : `)
	for _, region := range []string{"us-west", "us-east", "us-cent"} {
		require.Empty(t, user.ok("admin topics subscriptions demo/global/greetings --region", region))
	}

	user.ok("client produce demo/global/chat -m kept --region us-east")
	user.ok("admin namespaces set-clusters demo/global -c us-west,us-east")
	up.Stop()
	require.Equal(t, 4, strings.Count(up.Stderr(), "\n"), "so is the stop:\n%s", up.Stderr())

	up, user = cliUp(t, dir, 4, nil, "--regions", "us-west,us-east,us-cent,eu")
	require.Regexp(t, `"hello from us-west" +arrived in us-east \(\d+ ms\) and eu \(\d+ ms\)\n`, up.Stdout())
	require.Regexp(t, `"hello from eu" +arrived in us-west .* and us-east \(\d+ ms\)\n`, up.Stdout())
	require.Contains(t, up.Stdout(), "demo/global is not in this region")
	require.NotContains(t, up.Stdout(), "NOT")
	require.Equal(t, []string{"eu", "us-east", "us-west"}, user.lines("admin namespaces get-clusters demo/global"))
	require.Equal(t, []string{"kept"}, cliContents(user.ok("client consume demo/global/chat -s me --region us-east")))
	up.Stop()

	user.fails(`holds the regions of "parallax up"`, "standalone --port 0 --web-port 0 --data", filepath.Join(dir, "data", "up"))
}

func TestUpSuggestsOnlyWhatWorks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	partitioned := harness.Settings{"allowAutoTopicCreationType": "partitioned", "defaultNumPartitions": "2"}
	up, user := cliUp(t, dir, 1, partitioned, "--regions", "solo")
	require.Contains(t, up.Stdout(), "was stored; no other region")
	require.Equal(t, []string{"hello"}, cliContents(cliPaste(t, up)))
	user.ok("admin topics delete-partitioned-topic demo/global/chat --force")
	user.ok("admin topics delete-partitioned-topic demo/global/greetings")
	user.ok("admin namespaces delete demo/global")
	up.Stop()

	up, _ = cliUp(t, dir, 1, nil, "--regions", "solo")
	require.Contains(t, up.Stdout(), "was not published: demo/global is not in this region")
	require.Equal(t, []string{"hello"}, cliContents(cliPaste(t, up)))
	up.Signal(os.Interrupt)
	require.Zero(t, up.Wait().Code)
}
