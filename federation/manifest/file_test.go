package manifest_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"parallax/federation"
	"parallax/federation/manifest"
	"parallax/internal/names"
)

func rewritten(t require.TestingT, text string) string {
	f, err := manifest.Parse([]byte(text))
	require.NoError(t, err)
	out, err := f.Marshal()
	require.NoError(t, err)
	return string(out)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := everything(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"byte-order mark": "\ufeff" + clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":          utf16,
		"markers":         "# ours\n---\n" + clean + "---\n",
		"bare names":      strings.NewReplacer(`"007"`, "007", `"1e3"`, "1e3", `"no"`, "no").Replace(clean),
		"other spellings": strings.NewReplacer("7d", "1w", "2TiB", "2048 GB", ": true", ": Yes", "BACKWARD", "backward", "[east, west]", "[west, east, west]",
			"unlimited", "-1", "  acme/orders/plain", "  persistent://acme/orders/plain", "maxProducers: 1", `maxProducers: "01"`).Replace(clean),
	} {
		require.Equal(t, clean, rewritten(t, text), name)
	}
}

func TestAnchorsShareSettings(t *testing.T) {
	require.Equal(t, "version: 1\n\nnamespaces:\n  a/b:\n    messageTTL: 2h\n    maxProducers: 3\n  a/c:\n    messageTTL: 1h\n    maxProducers: 3\n",
		rewritten(t, "version: 1\nx-usual: &usual {messageTTL: 1h, maxProducers: 3}\nnamespaces:\n  a/b: {<<: *usual, messageTTL: 2h}\n  a/c: *usual\n"))
}

func TestAnyTextComesBack(t *testing.T) {
	awkward := rapid.SampledFrom([]string{"null", "~", "on", "0x10", "1:30", "<<", "- a", "a: b", " #", "*x", "“a”", "\u00a0", "2026-01-01", "\u2028"})
	texts := rapid.OneOf(rapid.StringN(1, 20, -1), awkward)
	rapid.Check(t, func(t *rapid.T) {
		key, value := texts.Draw(t, "key"), texts.Draw(t, "value")
		tenant := manifest.Tenant{AdminRoles: []string{value}, Custom: federation.Custom{Properties: map[string]string{key: value}}}
		text, err := manifest.Document{Tenants: map[string]manifest.Tenant{"t": tenant}}.Marshal()
		require.NoError(t, err)
		f, err := manifest.Parse(text)
		require.NoError(t, err, "%s", text)
		require.Equal(t, tenant, f.Tenants["t"])
	})
}

func TestAMistakeNamesItsLine(t *testing.T) {
	const head = "version: 1\nnamespaces:\n  a/first:\n    maxProducers: 1\n  a/b:\n" // what follows is line 6
	bomb := "version: 1\nx-0: &a0 {k: v}\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("x-%d: &a%d {<<: [%s]}\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for text, want := range map[string]manifest.Mistake{
		"":                                          at(1, "the file is empty"),
		"# nothing\n":                               at(1, "the file is empty"),
		"clusterName=west\n":                        at(1, "not a configuration file"),
		"```yaml\nversion: 1\n```\n":                at(1, "remove Markdown"),
		"tenants:\n":                                at(1, "version is missing"),
		"failover: x\nversion: 2\n":                 at(2, "reads files of version 1"),
		head + "namespace:\n":                       at(6, "did you mean namespaces?"),
		head + "namespaces:\n":                      at(6, "on line 2 too"),
		head + "---\nversion: 1\n":                  at(7, "a second YAML document"),
		head + "\tmaxProducers: 1\n":                at(6, "not tabs"),
		head + "    a: 1\n   b: 2\n":                at(7, "check the indentation"),
		head + "    clusters: [x\n    b: 2\n":       at(6, "not closed"),
		head + "    clusters: \"x\n    b: 2\n":      at(6, "not closed"),
		head + "    clusters: *nothing\n  a/c:\n":   at(6, "unknown anchor"),
		head + "    # caf\xe9\n  a/c:\n":            at(6, "save the file as UTF-8"),
		head + "    clusters: [“west”]\n":           at(6, "typographic quotes"),
		head + "\u00a0\u00a0a/c:\n":                 at(6, "no-break space"),
		head + "    clusters: !Ref [x]\n":           at(6, "the tag !Ref"),
		head + "    clusters: west\n":               at(6, "write a list"),
		head + "    clusters: []\n":                 at(6, "at least one cluster"),
		head + "    retension: {}\n":                at(6, "did you mean retention?"),
		head + "    message_ttl: 1h\n":              at(6, "did you mean messageTTL?"),
		head + "    retention:\n":                   at(6, "the value is missing"),
		head + "    retention: {time: 1d}\n":        at(6, "the key size is missing"),
		head + "    retention: {time: 1d, size: 0}": at(6, "would keep nothing"),
		head + "    subscriptionExpiry: 90s\n":      at(6, "a multiple of 1m"),
		head + "    messageTTL: 90\n":               at(6, "needs a unit"),
		head + "    messageTTL: 1M\n":               at(6, "count months in days"),
		head + "    messageTTL: 1.5h\n":             at(6, "a whole number"),
		head + "    maxConsumers: 1e3\n":            at(6, "a whole number"),
		head + "    deduplication: maybe\n":         at(6, "true or false"),
		head + "    schemaCompatibility: BACKWRD":   at(6, "did you mean BACKWARD?"),
		head + "    properties: {a: 1, a: 2}\n":     at(6, "given twice"),
		head + "  orders:\n":                        at(6, "write tenant/namespace"),
		head + "  a/b c:\n":                         at(6, "invalid namespace name"),
		head + "  a/c: &self {<<: *self}\n":         at(6, "into itself"),
		head + "topics:\n  a/b/t-partition-1:\n":    at(7, "names a partition"),
		head + "topics:\n  a/b/t: {partitions: 0}":  at(7, "from 1 to 10000"),
		head + "links:\n  west to east:\n":          at(7, "FROM -> TO"),

		head + "topics:\n  a/b/t:\n  persistent://a/b/t:\n":                                    at(8, "on line 7 too"),
		head + "topics:\n  non-persistent://a/b/t:\n    maxProducers: 1\n    messageTTL: 1h\n": at(9, "message TTL"),
	} {
		t.Run(want.Message, func(t *testing.T) {
			_, err := manifest.Parse([]byte(text))
			requireMistakes(t, err, want)
		})
	}
	_, err := manifest.Parse([]byte(bomb + "namespaces: {a/b: *a11}\n"))
	require.ErrorContains(t, err, "aliases make the file larger")
	_, err = manifest.Parse(make([]byte, manifest.MaxSize+1))
	require.ErrorIs(t, err, manifest.ErrTooLarge)
}

func TestMistakesComeTogetherUpToALimit(t *testing.T) {
	text := "version: 1\nnamespaces:\n"
	var want []manifest.Mistake
	for i := range 60 {
		text += fmt.Sprintf("  %s: {maxProducers: many}\n", names.Namespace{Tenant: "a", Name: fmt.Sprint(i)})
		want = append(want, at(i+3, `maxProducers: cannot be "many"`))
	}
	_, err := manifest.Parse([]byte(text))
	requireMistakes(t, err, append(want[:50], at(53, "more mistakes"))...)
}

func TestTheDocsNameEveryKey(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration-file.md")
	require.NoError(t, err)
	for _, key := range regexp.MustCompile(`(?m)^(?: {4})?(\w+):`).FindAllStringSubmatch(everything(t), -1) {
		require.Contains(t, string(page), "`"+key[1])
	}
}

func TestAColonWithoutItsSpaceIsFoundOnItsOwnLine(t *testing.T) {
	for text, want := range map[string]manifest.Mistake{
		"version:\u00a01\n\nclusters:\n  west: {}\n":                                      at(1, "no-break space"),
		"version:1\n\n# ours\nclusters:\n  west: {}\n":                                    at(1, "space after the colon"),
		"version: 1\nnamespaces:\n  a/b:\n    messageTTL:1h\n\n    maxProducers: 1\n":     at(4, "space after the colon"),
		"version: 1\nnamespaces:\n  a/b:\n    maxProducers: 1\n    messageTTL:1h\n  a/c:": at(5, "space after the colon"),
		"version: 1\ntopics:\n  a/b/c:d:\n\tpartitions: 1\n":                              at(4, "not tabs"),
	} {
		_, err := manifest.Parse([]byte(text))
		requireMistakes(t, err, want)
	}
}
