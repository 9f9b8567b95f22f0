package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"parallax/internal/prose"
	"parallax/ledger/upkeep"
	"parallax/topology"
	"parallax/topology/backup"
)

const metadataPath = brokersPath + "/metadata"

func (a *admin) metadata() *cobra.Command {
	take := adminAction(a, "backup FILE", "Write a running region's metadata to a file", "metadata backup us-west.backup",
		func(path string) (string, error) { return path, checkReplaceable(path) }, call.takeBackup)
	take.Long = take.Short + `.

The file has every record as of one moment, and no messages. It holds secrets,
such as the credentials for other regions, so only its owner may read it. An
earlier backup of that name is replaced once the new one is whole.`

	var dryRun bool
	collect := adminAction(a, "collect", "After a restore, let the region delete the ledgers and objects that no topic has", "metadata collect --dry-run",
		func(string) (bool, error) { return dryRun, nil }, call.collect)
	collect.Long = collect.Short + `.

Until then nothing is deleted from bookies or from tiered storage, so disks only
fill. It cannot be undone. The region then collects by itself, as it did before.`
	collect.Flags().BoolVar(&dryRun, "dry-run", false, "only list what would be deleted")
	return group("metadata", "Back a region's metadata up, and restore it", take, a.restoreMetadata(), collect)
}

// backupSummary describes a backup without its records.
type backupSummary struct {
	File        string         `json:"file"`
	Cluster     string         `json:"cluster"`
	Identity    string         `json:"identity"`
	FormatLevel topology.Level `json:"formatLevel"`
	Taken       time.Time      `json:"taken"`
	Records     int            `json:"records"`
	SHA256      string         `json:"checksum"`
}

func summarize(path string, b *backup.Backup) backupSummary {
	return backupSummary{path, b.Region.Name, b.Region.Identity, b.Level, b.Taken, len(b.Records), b.Checksum}
}

// checkReplaceable refuses a path that a rename must not take the place of.
func checkReplaceable(path string) error {
	if info, err := os.Lstat(path); path == "" || path == "-" || err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%q cannot be a backup's file: name a regular file, or one that does not exist", path)
	}
	return nil
}

func (c call) takeBackup(path string) error {
	status, file, err := c.exchange(http.MethodPost, metadataPath+"/backup", "application/json", nil)
	if err != nil {
		return err
	}
	if status != http.StatusOK {
		refusal := fileRefusal{Reason: string(file)}
		_ = json.Unmarshal(file, &refusal) // or else the body is the reason
		return c.refused(refusal.Reason, status)
	}
	b, err := backup.Decode(file)
	if err != nil {
		return fmt.Errorf("the region's answer cannot be used: %w", err)
	}
	if err := writePrivately(path, file); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return c.report(summarize(path, b), []string{
		fmt.Sprintf("Wrote %s of %s to %s.", prose.Count(len(b.Records), "record", "records"), b.Region.Name, path),
		"It holds secrets: keep it as you keep the region's keys, and away from its metadata store.",
	})
}

// writePrivately replaces a file, atomically and durably, with one of mode 0600.
func writePrivately(path string, content []byte) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	f, err := os.CreateTemp(dir.Name(), filepath.Base(path)+".*.part")
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return dir.Sync()
}

func (c call) collect(dryRun bool) error {
	var g upkeep.Garbage
	if err := c.askWith(http.MethodPost, metadataPath+"/collect", query{"dryRun": dryRun}.encode(), nil, &g); err != nil {
		return err
	}
	var lines []string
	for _, l := range g.Ledgers {
		lines = append(lines, fmt.Sprintf("ledger %d of %s, on %s", l.ID, l.Owner, strings.Join(l.Bookies, ", ")))
	}
	for _, o := range g.Objects {
		lines = append(lines, fmt.Sprintf("object %s, %d bytes", o.Key, o.Bytes))
	}
	if len(g.Away) > 0 {
		lines = append(lines, fmt.Sprintf("Not listed: what is on %s, which did not answer.", prose.List(g.Away)))
	}
	what := prose.Count(len(g.Ledgers), "ledger", "ledgers") + " and " + prose.Count(len(g.Objects), "object", "objects")
	switch {
	case !g.Held:
		lines = append(lines, fmt.Sprintf("Collection is not held: the region deletes %s by itself.", what))
	case dryRun:
		lines = append(lines, fmt.Sprintf("%s would be deleted. Nothing was changed, and collection is still held.", what))
	default:
		lines = append(lines, fmt.Sprintf("Collection goes on: %s are being deleted.", what))
	}
	return c.report(g, lines)
}
