package topology

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// formats has the version of every format that a region stores, or that regions
// exchange, under the level at which it may first be written. Each is the constant
// of that name in that package.
//
// To change a format, keep its constant for the old version under another name,
// list the new one under a level that is not sealed, and write it only when the
// region's Gate allows that level.
var formats = map[Level]map[string]int{
	Level1: {
		"bookie formatVersion": 1, "bookie instanceFormat": 1,
		"bookie/remote conditionFormat": 1, "bookie/remote nameFormat": 1, "bookie/remote recordFormat": 1,
		"broker reportFormat":         1,
		"broker/schema historyFormat": 1, "broker/schema schemaFormat": 1,
		"broker/subscription gravesVersion": 1, "broker/subscription plainRecordVersion": 2,
		"broker/topic bookmarksVersion": 1, "broker/topic plainVersion": 1, "broker/topic stateVersion": 2,
		"federation drillFormat": 1, "federation headFormat": 1, "federation recordFormat": 1,
		"internal/ackset version": 1, "internal/entry Version": 1,
		"internal/node addressesFormat": 1, "internal/node setupFormat": 1,
		"ledger counterFormat": 1, "ledger labelFormat": 1,
		"ledger/topiclog compactedFormat": 2, "ledger/topiclog memoryFormat": 1, "ledger/topiclog plainFormat": 1,
		"ledger/topiclog plainPageFormat": 1, "ledger/topiclog survivorVersion": 1,
		"ledger/topiclog/statelog frameVersion": 1, "ledger/topiclog/statelog recordFormat": 1,
		"replicator reportVersion": 1, "replicator/marker Version": 1, "replicator/progress updateVersion": 1,
		"topology claimFormat": 1, "topology divisionFormat": 1, "topology embeddedFormat": 1, "topology heirFormat": 1,
	},
	Level2: {
		"bookie tallyFormat":    1,
		"broker deletionFormat": 1, "broker/subscription recordVersion": 3,
		"internal/node locationFormat":     1,
		"ledger/offload descriptionFormat": 1, "ledger/offload version": 1,
		"ledger/topiclog keptFormat": 1, "ledger/topiclog keptStateFormat": 1, "ledger/topiclog movedFormat": 1,
		"ledger/topiclog pageFormat": 2, "ledger/topiclog recordFormat": 3,
		"topology restorationFormat": 1,
	},
}

// sealed has the sum of the versions of each level that a build in use already
// reads. Its formats may be renamed, but none added or raised.
var sealed = map[Level]int{Level1: 39}

// unstored are versions of what no region reads back: users' files, reports and Pulsar's protocol.
var unstored = []string{
	"federation/drill/audit ResultVersion", "federation/manifest Version", "internal/auditlog Version", "internal/wire ProtocolVersion",
	"topology/backup fileVersion",
}

var (
	namedVersion = regexp.MustCompile(`^(?:const |\t)(\w*(?:[fF]ormat|[vV]ersion))(?: +\w+)? += (\d+)(?: +//.*)?$`)
	typedFormat  = regexp.MustCompile(`^[^/]*?(\w*) *=? *(?:topology\.)?\bFormat\[.+\]\((\d+)\)`)
)

// formatsInSource finds each Format with a literal number, and each constant that is named as a version is.
func formatsInSource(t *testing.T) map[string]int {
	module, found := os.DirFS(".."), map[string]int{}
	require.NoError(t, fs.WalkDir(module, ".", func(file string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && file != "." && (d.Name()[0] == '.' || slices.Contains([]string{"e2e", "dashboards", "data", "dist"}, file)):
			return fs.SkipDir
		case !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") || strings.HasSuffix(file, ".pb.go"):
			return nil
		}
		text, err := fs.ReadFile(module, file)
		for line := range strings.SplitSeq(string(text), "\n") {
			var match []string
			if strings.Contains(line, "Format[") {
				match = typedFormat.FindStringSubmatch(line)
			} else if strings.Contains(line, "ormat ") || strings.Contains(line, "ersion ") {
				match = namedVersion.FindStringSubmatch(line)
			}
			if match != nil {
				found[path.Dir(file)+" "+match[1]], _ = strconv.Atoi(match[2])
			}
		}
		return err
	}))
	return found
}

func TestEveryStoredFormatBelongsToALevel(t *testing.T) {
	found, listed := formatsInSource(t), map[string]int{}
	for _, name := range unstored {
		require.Contains(t, found, name)
		delete(found, name)
	}
	for level := Level1; level <= NewestLevel; level++ {
		sum := 0
		for name, version := range formats[level] {
			require.NotContains(t, listed, name)
			listed[name], sum = version, sum+version
		}
		if want, isSealed := sealed[level]; isSealed || level < NewestLevel {
			require.Equal(t, want, sum, "builds in use read level %d as it is: a new or raised format needs a new level", level)
		}
	}
	require.Equal(t, listed, found, "a stored format is new or has changed: tie it to a level, as the comment on formats says")
}
