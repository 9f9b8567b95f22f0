package gateway

import (
	"parallax/internal/fault"
	"parallax/internal/wire/pb"
)

// Rule says who judges a client's command. None is taken before CONNECT has authenticated the client.
type Rule uint8

// The rules. The zero one is that of every command that the gateway has no other for.
const (
	// AsClient goes to a broker under the client's identity, and is judged there.
	AsClient Rule = iota
	// OfConnection is about the connection alone, and the gateway answers it.
	OfConnection
	// AdmittedFirst has the gateway look a topic up as itself, once a broker has admitted the
	// client to it. All but LOOKUP then go on AsClient.
	AdmittedFirst
)

// ruleOf returns the rule for a command.
func ruleOf(t pb.BaseCommand_Type) Rule {
	switch t {
	case pb.BaseCommand_CONNECT, pb.BaseCommand_PING, pb.BaseCommand_PONG, pb.BaseCommand_AUTH_RESPONSE:
		return OfConnection
	case pb.BaseCommand_LOOKUP, pb.BaseCommand_PRODUCER, pb.BaseCommand_SUBSCRIBE, pb.BaseCommand_SUBSCRIPTION_STATE:
		return AdmittedFirst
	}
	return AsClient
}

// dispatch is handle for a command that names no live producer or consumer.
func (c *conn) dispatch(cmd *pb.BaseCommand) (*upstream, error) {
	switch ruleOf(cmd.GetType()) {
	case OfConnection:
		return nil, c.aboutConnection(cmd)
	case AdmittedFirst:
		return c.aboutOwner(cmd), nil
	case AsClient:
		c.ask(cmd)
	}
	return nil, nil
}

func (c *conn) aboutConnection(cmd *pb.BaseCommand) error {
	switch cmd.GetType() {
	case pb.BaseCommand_PING:
		c.showLife()
	case pb.BaseCommand_PONG:
		c.dismisser.Ponged()
		c.passPong()
	case pb.BaseCommand_AUTH_RESPONSE:
		c.answered(cmd)
	default:
		return fault.New(fault.BadRequest, "received a second CONNECT on one connection")
	}
	return nil
}

func (c *conn) aboutOwner(cmd *pb.BaseCommand) *upstream {
	switch cmd.GetType() {
	case pb.BaseCommand_PRODUCER:
		req := cmd.GetProducer()
		if c.cramped && isPulsarReplicator(req) {
			c.stop(violation{c.headroom.Evict()})
			return nil
		}
		return c.create(cmd, req, handleKey{producers, req.GetProducerId()})
	case pb.BaseCommand_SUBSCRIBE:
		req := cmd.GetSubscribe()
		return c.create(cmd, req, handleKey{consumers, req.GetConsumerId()})
	case pb.BaseCommand_SUBSCRIPTION_STATE:
		c.askOwner(cmd, cmd.GetSubscriptionState())
	default:
		c.lookup(cmd)
	}
	return nil
}
