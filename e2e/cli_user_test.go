package e2e

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

// cliUser runs command lines whose default addresses are one region's.
type cliUser struct {
	t   *testing.T
	env harness.Settings
}

func cliAt(t *testing.T, r *harness.Region) cliUser {
	return cliUser{t, harness.Settings{"PULSAR_ADMIN_URL": r.WebURL(), "PULSAR_SERVICE_URL": r.BrokerURL()}}
}

// start splits line at spaces; further arguments go as they are.
func (u cliUser) start(line string, more ...string) *harness.Process {
	u.t.Helper()
	return harness.Start(u.t, harness.Command{Args: append(strings.Fields(line), more...), Env: u.env})
}

// ok returns the output of a command that succeeds without a remark.
func (u cliUser) ok(line string, more ...string) string {
	u.t.Helper()
	result := u.start(line, more...).Wait()
	require.Equal(u.t, harness.Result{Stdout: result.Stdout, Stderr: undoNote.FindString(result.Stderr)}, result, line)
	return result.Stdout
}

func (u cliUser) lines(line string, more ...string) []string {
	u.t.Helper()
	return strings.FieldsFunc(u.ok(line, more...), func(r rune) bool { return r == '\n' })
}

func (u cliUser) decode(line string, into any) {
	u.t.Helper()
	require.NoError(u.t, json.Unmarshal([]byte(u.ok(line)), into))
}

func (u cliUser) fails(why, line string, more ...string) {
	u.t.Helper()
	result := u.start(line, more...).Wait()
	require.Equal(u.t, 1, result.Code, line)
	require.Regexp(u.t, `^Error: .*`+why+`.*\n$`, result.Stderr, line)
	require.Empty(u.t, result.Stdout, line)
}

func cliContents(output string) (contents []string) {
	for _, match := range regexp.MustCompile(`(?m), content:(.*)$`).FindAllStringSubmatch(output, -1) {
		contents = append(contents, match[1])
	}
	return contents
}
