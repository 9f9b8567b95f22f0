package gateway

import (
	"cmp"
	"context"
	"strings"

	"parallax/federation/gateway/regions"
	"parallax/internal/names"
	"parallax/internal/wire/pb"
)

// lookup handles LOOKUP.
func (c *conn) lookup(cmd *pb.BaseCommand) {
	req := cmd.GetLookupTopic()
	respond := func(r *pb.CommandLookupTopicResponse) {
		r.RequestId = req.RequestId
		c.down.out.Command(&pb.BaseCommand{Type: pb.BaseCommand_LOOKUP_RESPONSE.Enum(), LookupTopicResponse: r})
	}
	c.hold(c.ctx, cmd, func(ctx context.Context) error {
		url, throughServiceURL, err := c.locate(ctx, req)
		if err == nil {
			respond(&pb.CommandLookupTopicResponse{
				Response: pb.CommandLookupTopicResponse_Connect.Enum(), Authoritative: new(true),
				BrokerServiceUrl: &url, ProxyThroughServiceUrl: &throughServiceURL,
			})
		}
		return err
	}, func(err error) {
		c.counts.failed.Add(1)
		r := &pb.CommandLookupTopicResponse{Response: pb.CommandLookupTopicResponse_Failed.Enum()}
		r.Error, r.Message = explainLookup(err)
		respond(r)
	})
}

// locate returns where a client is to use a topic.
//
// It never answers Redirect. A client that follows one and is then told to go
// through its service URL, as standalone brokers and gateways tell it, comes back
// to the gateway that sent it away. So the gateway makes the whole lookup, and
// names the address at which that ended.
func (c *conn) locate(ctx context.Context, req *pb.CommandLookupTopic) (url string, throughServiceURL bool, err error) {
	topic, _, err := names.ParseTopic(req.GetTopic())
	if err != nil {
		return "", false, err
	}
	route, err := c.route(ctx, topic, regions.Asking)
	if err != nil {
		return "", false, err
	}
	listener := "" // The gateway has one address, whatever the client's listener.
	if !route.Carry {
		if c.pinned {
			return "", false, c.errResidency(topic.Namespace.Tenant)
		}
		listener = strings.TrimSpace(req.GetAdvertisedListenerName())
	}
	owner, err := c.owner(ctx, route, req.GetTopic(), listener)
	if err != nil {
		return "", false, err
	}
	to := owner.Target()
	if !route.Carry {
		c.counts.redirected.Add(1)
		return "pulsar://" + to.Address, false, nil
	}
	c.counts.relayed.Add(1)
	// The service URL may lead to a gateway that must refuse, or to a dead one.
	if (route.Restricted || c.direct) && !c.pinned {
		return c.opts.BrokerURL, false, nil
	}
	// Clients keep a connection for each name, so a stalled broker holds up only its own topics.
	return "pulsar://" + cmp.Or(to.ProxyTo, to.Address), true, nil
}
