package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	pulsaradmin "github.com/apache/pulsar-client-go/pulsaradmin/pkg/admin"
	"github.com/apache/pulsar-client-go/pulsaradmin/pkg/rest"

	"parallax/federation/gateway/regions"
	"parallax/internal/auth"
	"parallax/internal/prose"
)

const (
	clustersPath = "/admin/v2/clusters"
	tenantsPath  = "/admin/v2/tenants"
)

// dialPatience is how long a broker may take to accept a connection.
const dialPatience = 10 * time.Second

// restAPI makes one command's calls to a region. It uses the admin library's
// REST client, since the library's typed calls drop fields of the answers, lack
// most of pulsar-admin's options and refuse legacy names.
type restAPI struct {
	ctx     context.Context
	source  addressSource
	caller  auth.Caller
	client  rest.Client // follows redirects, and sends the body again
	brokers []string    // the URLs of the hosts given; the first is the client's
}

// query is a call's parameters, which are all switches.
type query map[string]bool

func (q query) encode() map[string]string {
	params := map[string]string{}
	for name, on := range q {
		params[name] = strconv.FormatBool(on)
	}
	return params
}

// newRESTAPI takes the name of the region whose record gave the address, or "".
func newRESTAPI(ctx context.Context, caller auth.Caller, address, region string) (*restAPI, error) {
	brokers, ok := splitAdminURL(address)
	if !ok {
		return nil, fmt.Errorf("%q is not an admin URL: write http://HOST:PORT, or http://HOST:PORT,HOST:PORT for several brokers", address)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DialContext = (&net.Dialer{Timeout: dialPatience}).DialContext
	var err error
	if transport.TLSClientConfig, err = caller.TLSConfig(""); err != nil { // for a tunnel through a proxy
		return nil, err
	}
	var calls http.RoundTripper = caller.Transport(transport)
	if region != "" {
		calls = thatRegionAlone{calls}
	}
	return &restAPI{ctx, addressSource{flag: "--admin-url", region: region}, caller, rest.Client{
		ServiceURL: brokers[0],
		// By this the server knows how the library escapes names.
		VersionInfo: pulsaradmin.ReleaseVersion,
		HTTPClient:  &http.Client{Transport: calls, Timeout: pulsaradmin.DefaultHTTPTimeOutDuration},
	}, brokers}, nil
}

// thatRegionAlone keeps a region's gateway from having another region answer for it.
type thatRegionAlone struct{ next http.RoundTripper }

func (t thatRegionAlone) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set(regions.PinHeader, "cli")
	return t.next.RoundTrip(r)
}

// splitAdminURL makes a URL for each host of http://HOST,HOST/PATH. The scheme
// may be repeated before each.
func splitAdminURL(address string) (urls []string, ok bool) {
	scheme, after, _ := strings.Cut(address, "://")
	hosts, prefix, _ := strings.Cut(strings.ReplaceAll(after, ","+scheme+"://", ","), "/")
	if scheme != "http" && scheme != "https" || strings.Contains(prefix, ",") {
		return nil, false
	}
	for host := range strings.SplitSeq(hosts, ",") {
		one := strings.TrimSuffix(scheme+"://"+host+"/"+prefix, "/")
		if u, err := url.Parse(one); err != nil || u.Host == "" || strings.HasSuffix(host, ":") {
			return nil, false
		}
		urls = append(urls, one)
	}
	return urls, true
}

func (a *restAPI) get(path string, q query, into any) error {
	return a.send(http.MethodGet, func() error {
		_, err := a.client.GetWithQueryParamsWithContext(a.ctx, path, into, q.encode(), true)
		return err
	})
}

func (a *restAPI) getText(path string) (string, error) {
	var body []byte
	err := a.send(http.MethodGet, func() (err error) {
		body, err = a.client.GetWithQueryParamsWithContext(a.ctx, path, nil, nil, false)
		return err
	})
	return string(body), err
}

func (a *restAPI) put(path string, q query, body any) error {
	return a.putParams(path, q.encode(), body)
}

func (a *restAPI) putParams(path string, params map[string]string, body any) error {
	return a.send(http.MethodPut, func() error { return a.client.PutWithQueryParamsWithContext(a.ctx, path, body, nil, params) })
}

func (a *restAPI) post(path string, q query, body any) error {
	return a.send(http.MethodPost, func() error { return a.client.PostWithQueryParamsWithContext(a.ctx, path, body, q.encode()) })
}

func (a *restAPI) delete(path string, q query) error {
	return a.send(http.MethodDelete, func() error { return a.client.DeleteWithQueryParamsWithContext(a.ctx, path, q.encode()) })
}

// exchange sends a body as it is, to a path that is escaped already.
func (a *restAPI) exchange(method, path, mediaType string, body []byte) (status int, answer []byte, _ error) {
	err := a.send(method, func() error {
		request, err := http.NewRequestWithContext(a.ctx, method, a.client.ServiceURL+path, bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", mediaType)
		request.Header.Set("User-Agent", a.client.VersionInfo)
		response, err := a.client.HTTPClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		status = response.StatusCode
		answer, err = io.ReadAll(response.Body)
		return err
	})
	return status, answer, err
}

// send makes a call at the broker that answered last, and then at each of the
// others while there is no answer. A change goes to another only if no
// connection was made, since otherwise it may have been carried out.
func (a *restAPI) send(method string, call func() error) error {
	for tried := 1; ; tried++ {
		err := call()
		_, unanswered := errors.AsType[*url.Error](err)
		op, isOp := errors.AsType[*net.OpError](err)
		repeatable := unanswered && (method == http.MethodGet || isOp && op.Op == "dial")
		if !repeatable || tried == len(a.brokers) || a.ctx.Err() != nil {
			return a.explain(err)
		}
		a.brokers = append(a.brokers[1:], a.brokers[0])
		a.client.ServiceURL = a.brokers[0]
	}
}

func (a *restAPI) explain(err error) error {
	if refusal, ok := errors.AsType[rest.Error](err); ok {
		return a.refused(refusal.Reason, refusal.Code)
	} else if err != nil {
		return a.source.unreachable(prose.List(slices.Sorted(slices.Values(a.brokers))), err)
	}
	return nil
}
