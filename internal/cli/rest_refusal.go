package cli

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// refusedCall is a server's answer to a call that it did not carry out.
type refusedCall struct {
	reason string
	status int
	from   string
	// byPulsar says that the server is Apache Pulsar, and has no such call.
	byPulsar bool
}

// refused asks a server that has no such call whether it is Apache Pulsar.
func (a *restAPI) refused(reason string, status int) error {
	r := &refusedCall{reason: reason, status: status, from: a.client.ServiceURL}
	if r.lacksRoute() {
		r.byPulsar, _ = a.atPulsar() // or else the refusal stands as it came
	}
	return r
}

func (r *refusedCall) Error() string {
	if r.byPulsar {
		return needsParallax(r.from)
	}
	text := fmt.Sprintf("%.600s (HTTP %d from %s)", strings.Join(strings.Fields(plainReason(r.reason, r.status)), " "), r.status, r.from)
	if r.status == http.StatusUnauthorized {
		text += "; " + credentialsAdvice
	}
	return text
}

// plainReason puts the status's name in place of a web server's page, or of nothing.
func plainReason(reason string, status int) string {
	switch {
	case isHTML(reason):
		return strings.TrimPrefix(http.StatusText(status)+", with a web page for an answer", ", ")
	case strings.TrimSpace(reason) == "":
		return http.StatusText(status)
	}
	return reason
}

func isHTML(text string) bool {
	return strings.HasPrefix(strings.TrimLeft(text, "\ufeff \t\r\n"), "<")
}

func isNotFound(err error) bool {
	r, ok := errors.AsType[*refusedCall](err)
	return ok && r.status == http.StatusNotFound
}
