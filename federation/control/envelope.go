package control

import (
	"encoding/json"
	"errors"
	"fmt"

	"parallax/internal/fault"
	"parallax/topology"
)

// PathPrefix begins the path of every call. A gateway relays those to its own region.
const PathPrefix = "/parallax.Control/"

type request struct {
	From topology.Region `json:"from"`
	To   string          `json:"to,omitzero"` // "" is whoever answers
	Body json.RawMessage `json:"body"`
}

type reply struct {
	From    topology.Region `json:"from"`
	Body    json.RawMessage `json:"body,omitzero"`
	Kind    fault.Kind      `json:"kind,omitzero"`
	Error   string          `json:"error,omitzero"`
	Refusal string          `json:"refusal,omitzero"` // the text of the one among refusals that Error is
}

var refusals = []error{ErrMisaddressed, ErrStranger}

// refused is an error that is one of refusals, in other words.
type refused struct {
	is   error
	text string
}

func (r refused) Error() string { return r.text }
func (r refused) Unwrap() error { return r.is }

func refuse(kind fault.Kind, is error, format string, args ...any) reply {
	return reply{Kind: kind, Refusal: is.Error(), Error: fmt.Sprintf(format, args...)}
}

func (r reply) failure() error {
	if r.Error == "" {
		return nil
	}
	cause := errors.New(r.Error)
	for _, is := range refusals {
		if r.Refusal == is.Error() {
			cause = refused{is, r.Error}
		}
	}
	return fault.New(r.Kind, "%w", cause)
}

type jsonCodec struct{}

func (jsonCodec) Name() string                       { return "json" }
func (jsonCodec) Marshal(v any) ([]byte, error)      { return json.Marshal(v) }
func (jsonCodec) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }
