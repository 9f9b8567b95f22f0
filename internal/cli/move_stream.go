package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/apache/pulsar-client-go/pulsaradmin/pkg/rest"

	"parallax/federation/failover"
)

// maxRefusal is how much of an error's body is read.
const maxRefusal = 64 << 10

var errMoveInterrupted = fmt.Errorf("%w: a move that had begun to hold clients finishes by itself; run the same command again to see, or to go on", errInterrupted)

// clone returns an API for another goroutine.
func (a *restAPI) clone() *restAPI {
	other := *a
	other.brokers = slices.Clone(a.brokers)
	return &other
}

// move makes the call that moves a namespace, and passes on its progress. The admin library cannot read an answer as it comes.
func (a *restAPI) move(ns namespaceName, o moveOptions, progress func(failover.Step)) (failover.Result, error) {
	body, err := json.Marshal(o)
	if err != nil {
		return failover.Result{}, err
	}
	patient := *a.client.HTTPClient
	patient.Timeout = 0 // a drain takes as long as it makes progress
	var last failover.Line
	var cut error
	err = a.send(http.MethodPost, func() error {
		request, err := http.NewRequestWithContext(a.ctx, http.MethodPost, a.client.ServiceURL+ns.failoverPath()+"/move", bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/json")
		response, err := patient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return refusalIn(response)
		}
		last, cut = lastLine(response.Body, progress)
		return nil
	})
	switch {
	case last.Result != nil:
		return *last.Result, nil
	case a.ctx.Err() != nil:
		err = errMoveInterrupted
	case cut != nil:
		err = fmt.Errorf("the answer from %s broke off, so %s may or may not have moved; it is safe to run the command again, in any region: %w", a.client.ServiceURL, ns, cut)
	case err == nil:
		err = errors.New(printable(last.Error))
	}
	return failover.Result{}, err
}

func lastLine(body io.Reader, progress func(failover.Step)) (failover.Line, error) {
	for lines := json.NewDecoder(body); ; {
		var line failover.Line
		if err := lines.Decode(&line); err != nil || line.Result != nil || line.Error != "" {
			return line, err
		}
		if line.Step != nil {
			progress(*line.Step)
		}
	}
}

func refusalIn(response *http.Response) rest.Error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal)) // what came will do
	var refusal rest.Error
	if json.Unmarshal(body, &refusal) != nil || refusal.Reason == "" {
		refusal.Reason = string(body)
	}
	refusal.Code = response.StatusCode
	return refusal
}
