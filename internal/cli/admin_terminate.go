package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
)

func (c call) terminate(t topicName) error {
	var last answeredID
	return c.askToTerminate(t.path()+"/terminate", &last, func() []string {
		return []string{"Topic successfully terminated at " + last.String()}
	})
}

func (c call) terminatePartitions(t topicName) error {
	var last map[int]answeredID
	return c.askToTerminate(t.path()+"/terminate/partitions", &last, func() (lines []string) {
		for _, partition := range slices.Sorted(maps.Keys(last)) {
			lines = append(lines, fmt.Sprintf("Partition %d successfully terminated at %v", partition, last[partition]))
		}
		return lines
	})
}

// askToTerminate makes the call, reads its answer into last, and prints it.
func (c call) askToTerminate(path string, last any, lines func() []string) error {
	var answer json.RawMessage
	if err := c.send(http.MethodPost, func() error { return c.client.PostWithObjWithContext(c.ctx, path, nil, &answer) }); err != nil {
		return err
	}
	if err := json.Unmarshal(answer, last); err != nil {
		return err
	}
	return c.report(answer, lines())
}
