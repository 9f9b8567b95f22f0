package replicator_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"parallax/broker"
	"parallax/broker/brokertest"
	"parallax/broker/schema"
	"parallax/federation/policy"
	"parallax/internal/crashfs"
	"parallax/internal/fault"
	"parallax/internal/wire"
	"parallax/internal/wire/pb"
	"parallax/replicator"
)

// writtenIn returns a message whose text is its schema: a record with one field that has a default.
func (w *world) writtenIn(region, field, kind string) brokertest.Message {
	w.t.Helper()
	text := fmt.Sprintf(`{"type":"record","name":"Order","fields":[{"name":%q,"type":%q,"default":null}]}`, field, kind)
	number, err := w.regions[region].Broker.Schemas().Upload(w.t.Context(), orders,
		schema.Schema{Type: pb.Schema_Avro, Data: []byte(text)}, policy.AlwaysCompatible)
	require.NoError(w.t, err)
	return brokertest.Message{Text: text, SchemaVersion: wire.EncodeSchemaVersion(number)}
}

// requireDecodable requires a region to hold exactly these messages, each naming the schema that it was written in.
func (w *world) requireDecodable(region string, want ...brokertest.Message) {
	w.t.Helper()
	held := w.regions[region].Read(orders)
	require.Len(w.t, held, len(want))
	for i, m := range held {
		require.Equal(w.t, want[i].Text, m.Text)
		number, versioned := wire.DecodeSchemaVersion(m.SchemaVersion)
		require.Equal(w.t, want[i].SchemaVersion != nil, versioned)
		if versioned {
			found, err := w.regions[region].Broker.Schemas().Get(w.t.Context(), orders, number)
			require.NoError(w.t, err)
			require.Equal(w.t, m.Text, found.Text())
		}
	}
}

func (w *world) deleteSchema(region string) {
	_, err := w.regions[region].Broker.DeleteSchema(w.t.Context(), orders, true)
	require.NoError(w.t, err)
}

func TestSchemaVersionsAreTranslated(t *testing.T) {
	noUpdates := func(o *broker.Options) { o.Defaults.SchemaAutoUpdate, o.Defaults.SchemaRequired = false, true }
	inWorld(t, setup{configure: noUpdates}, func(t *testing.T, w *world) {
		theirs := w.writtenIn("east", "e", "int")
		a, b, raw := w.writtenIn("west", "a", "int"), w.writtenIn("west", "a", "string"), brokertest.Message{Text: "raw"}
		want := []brokertest.Message{raw, b, b, a, raw, b, a}
		w.regions["west"].Publish(orders, want...)
		w.settle()
		w.regions["east"].Publish(orders, theirs)
		w.settle()
		w.requireDecodable("east", append(want, theirs)...)
		w.requireDecodable("west", append(want, theirs)...)
	})
}

func TestSchemasCrossOnceDespiteDeletionsAndPowerCuts(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.writtenIn("east", "e", "int")
		a := w.writtenIn("west", "a", "int")
		w.regions["west"].Publish(orders, a)
		w.loseReplies("west", "east")
		b := w.writtenIn("west", "b", "int")
		w.regions["west"].Publish(orders, a, b, a)
		w.settle()
		w.deleteSchema("west")
		c := w.writtenIn("west", "b", "string")
		w.regions["west"].Publish(orders, c)

		w.powerCut("west", crashfs.Unsynced{})
		w.powerCut("east", crashfs.Unsynced{})
		w.settle()
		w.deleteSchema("east")
		w.regions["west"].Publish(orders, b, c)
		w.settle()
		w.requireDecodable("east", a, a, b, a, c, b, c)
	})
}

func TestRefusedSchemaHoldsTheLinkUntilThePeerAcceptsIt(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.writtenIn("east", "amount", "string")
		before, clashing, after := brokertest.Message{Text: "before"}, w.writtenIn("west", "amount", "int"), brokertest.Message{Text: "after"}
		w.regions["west"].Publish(orders, before, clashing, after)
		for range 3 {
			w.settle()
			link := w.link("west", "east")
			require.Equal(t, replicator.Refused, link.State)
			require.Contains(t, link.Reason, "east refuses this region's schema version 0")
			require.Contains(t, link.Reason, `field "amount"`)
			require.EqualValues(t, 2, link.ReplicationBacklog)
		}
		w.requireDecodable("east", before)

		w.deleteSchema("east")
		w.settle()
		require.Equal(t, replicator.Replicating, w.link("west", "east").State)
		w.requireDecodable("east", before, clashing, after)
	})
}

func TestVersionThatNamesNoSchemaNamesNoneAtThePeer(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.writtenIn("east", "e", "int")
		w.regions["west"].Publish(orders, brokertest.Message{Text: "stray", SchemaVersion: wire.EncodeSchemaVersion(0)})
		w.settle()
		w.regions["west"].Publish(orders, w.writtenIn("west", "a", "int"))
		w.settle()

		held := w.regions["east"].Read(orders)
		require.Len(t, held, 2)
		stray, _ := wire.DecodeSchemaVersion(held[0].SchemaVersion)
		_, err := w.regions["east"].Broker.Schemas().Get(t.Context(), orders, stray)
		require.Equal(t, fault.NotFound, fault.KindOf(err))
		require.Equal(t, wire.EncodeSchemaVersion(1), held[1].SchemaVersion)
	})
}

func TestPeerThatLostItsSchemasIsGivenThemAgain(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		a := w.writtenIn("west", "a", "int")
		w.regions["west"].Publish(orders, a)
		w.settle()
		w.wipe("east")
		w.writtenIn("east", "e", "int")
		w.regions["west"].Publish(orders, a)
		w.settle()
		w.requireDecodable("east", a, a)
	})
}

func TestCopiesThatNameNoSchemaCanBeReadWithOne(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		w.publish("west", 1, 1)
		w.settle()
		subscribe := func(region string) error {
			loaded, err := w.regions[region].Broker.Topic(t.Context(), orders, false)
			require.NoError(t, err)
			return loaded.ConsumerSchema(t.Context(), schema.Schema{Type: pb.Schema_String}.Wire(""))
		}
		require.NoError(t, subscribe("east"))
		require.ErrorContains(t, subscribe("west"), "in use without a schema")
	})
}

func TestLostSchemaHoldsTheLinkUntilItIsUploadedOrGivenUp(t *testing.T) {
	inWorld(t, setup{}, func(t *testing.T, w *world) {
		var named schema.Named
		named.Note(orders, 0)
		named.Note(orders, 1)
		_, err := named.SetAside(t.Context(), w.regions["west"].Meta)
		require.NoError(t, err)
		text := `{"type":"record","name":"Order","fields":[{"name":"a","type":"int","default":null}]}`
		before, givenUp := brokertest.Message{Text: "before"}, brokertest.Message{Text: "given up"}
		w.regions["west"].Publish(orders, before,
			brokertest.Message{Text: text, SchemaVersion: wire.EncodeSchemaVersion(0)},
			brokertest.Message{Text: givenUp.Text, SchemaVersion: wire.EncodeSchemaVersion(1)})
		requireWaiting := func(version int) {
			t.Helper()
			w.settle()
			link := w.link("west", "east")
			require.Equal(t, replicator.Stalled, link.State)
			require.Contains(t, link.Reason, fmt.Sprintf("schema version %d of %s was lost in a restore", version, schema.Name(orders)))
		}
		requireWaiting(0)
		w.requireDecodable("east", before)

		uploaded := w.writtenIn("west", "a", "int")
		requireWaiting(1)
		w.requireDecodable("east", before, uploaded)

		w.deleteSchema("west")
		w.settle()
		require.Equal(t, replicator.Replicating, w.link("west", "east").State)
		require.Len(t, w.regions["east"].Read(orders), 3)
	})
}
