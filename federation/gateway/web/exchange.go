package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"parallax/federation/gateway/regions"
	"parallax/internal/clock"
	"parallax/internal/fault"
)

const (
	// ownerPatience is how long a call waits for a topic whose owner is dead or moving.
	ownerPatience = 20 * time.Second
	ownerPause    = 100 * time.Millisecond
	maxRedirects  = 4
	// How long a broker may take to begin its answer. A read then goes to the next.
	readPatience, writePatience = 20 * time.Second, 5 * time.Minute
)

// exchange takes one call to a region, through as many brokers as it needs.
type exchange struct {
	*handler
	call   call
	route  regions.Route
	client regions.Client
	body   []byte
}

// setback is a failure after which the call may be sent again.
type setback struct {
	error
	redirected bool // the region answers, and the trouble is with the topic's owner
}

// RoundTrip implements http.RoundTripper.
func (x *exchange) RoundTrip(r *http.Request) (*http.Response, error) {
	if x.call.writes && x.call.scope <= onPolicies {
		defer x.directory.Edited()
	}
	cause := errors.New("no web address of it is known")
	for began := time.Now(); ; {
		moving := false
		for _, base := range x.route.WebURLs {
			response, err := x.follow(r, base)
			failed, again := errors.AsType[setback](err)
			if !again {
				return response, err
			}
			cause, moving = failed.error, moving || failed.redirected
		}
		if !moving || time.Since(began) >= ownerPatience {
			break
		}
		if !clock.Sleep(r.Context(), ownerPause) {
			return nil, r.Context().Err()
		}
	}
	status := http.StatusServiceUnavailable
	if x.call.pinned {
		status = http.StatusBadGateway // by which the other gateway tells this from a broker's refusal
	}
	why := fault.New(fault.Unavailable, "region %s cannot be reached: %w", x.route.Region, cause)
	return nil, withStatus(status, "%w", x.disclose(r.Context(), x.client, x.call, why))
}

// follow sends the call to one broker, and on to those that it redirects to.
func (x *exchange) follow(r *http.Request, base string) (*http.Response, error) {
	query := r.URL.RawQuery
	for hop := range maxRedirects + 1 {
		response, sent, err := x.send(r, base, query)
		switch {
		case err != nil && sent && x.call.writes:
			return nil, withStatus(http.StatusBadGateway,
				"a broker of region %s took the call and did not answer, so it may or may not have been applied: %w", x.route.Region, err)
		case err != nil:
			return nil, setback{fmt.Errorf("%s: %w", base, err), hop > 0}
		case response.StatusCode != http.StatusTemporaryRedirect:
			return response, nil
		}
		_ = response.Body.Close()
		to, err := response.Location()
		if err != nil {
			return nil, withStatus(http.StatusBadGateway, "%s redirected to nowhere: %w", base, err)
		}
		next, known := x.directory.Broker(r.Context(), x.route.Region, to)
		if !known || response.TLS != nil && to.Scheme != "https" {
			return nil, withStatus(http.StatusBadGateway, "%s redirected to %.300q, which is not a broker of region %s", base, to.Host, x.route.Region)
		}
		base, query = next, to.RawQuery // the path stays the one that was judged
	}
	return nil, setback{errors.New("its brokers disagree on the topic's owner"), true}
}

// send makes one request. sent is false only if no broker can have seen it.
func (x *exchange) send(r *http.Request, base, query string) (response *http.Response, sent bool, err error) {
	to, err := url.Parse(strings.TrimSuffix(base, "/") + r.URL.EscapedPath())
	if err != nil {
		return nil, false, err
	}
	to.RawQuery = query
	patience := readPatience
	if x.call.writes {
		patience = writePatience
	}
	// The answer's body is read under this context, which ends with the request's.
	ctx, cancel := context.WithCancelCause(r.Context())
	defer time.AfterFunc(patience, func() { cancel(fmt.Errorf("no answer in %v", patience)) }).Stop()
	var connected atomic.Bool
	out := r.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}))
	out.URL, out.Host = to, ""
	out.Body, out.ContentLength, out.TransferEncoding = nil, int64(len(x.body)), nil
	if len(x.body) > 0 {
		out.Body = io.NopCloser(bytes.NewReader(x.body))
	}
	transport := regions.NewTransport()
	// On a connection of its own, a call to a dead broker fails before it is sent, and so can go to another.
	transport.DisableKeepAlives = true
	region := x.route.Region
	response, err = signing{x.directory.Transport(region, transport), x.client, x.directory.Caller(region)}.RoundTrip(out)
	return response, connected.Load(), err
}

// lookupData is the answer to a lookup, with the older names that some clients require.
type lookupData struct {
	BrokerURL    string `json:"brokerUrl"`
	HTTPURL      string `json:"httpUrl"`
	NativeURL    string `json:"nativeUrl"`
	BrokerURLSSL string `json:"brokerUrlSsl"`
	BrokerURLTLS string `json:"brokerUrlTls,omitempty"`
	HTTPURLTLS   string `json:"httpUrlTls,omitempty"`
}

// amend names the region in an answer, and the gateway in a lookup's.
func (x *exchange) amend(response *http.Response) error {
	response.Header.Set(RegionHeader, x.route.Region)
	if status := response.StatusCode; x.client.Role != "" && (status == http.StatusUnauthorized || status == http.StatusForbidden) {
		response.Header.Del(RegionHeader) // It would tell where the namespace is.
	}
	if home := x.directory.Home().Region; x.call.scope == onRegion && x.route.Region != home && response.StatusCode == http.StatusNotFound {
		return fault.New(fault.Unavailable, "region %s cannot be reached, and region %s, which answers meanwhile, has no such record", home, x.route.Region)
	}
	if !x.call.lookup || response.StatusCode != http.StatusOK {
		return nil
	}
	body, err := json.Marshal(lookupData{
		BrokerURL: x.opts.BrokerURL, HTTPURL: x.opts.WebURL, NativeURL: x.opts.BrokerURL,
		BrokerURLSSL: x.opts.BrokerURLTLS, BrokerURLTLS: x.opts.BrokerURLTLS, HTTPURLTLS: x.opts.WebURLTLS,
	})
	if err != nil {
		return fault.New(fault.Internal, "encoding the answer: %w", err)
	}
	_ = response.Body.Close()
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	response.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return nil
}
