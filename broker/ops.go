package broker

import (
	"parallax/broker/compaction"
	"parallax/broker/subscription"
	"parallax/broker/topic"
	"parallax/federation"
	"parallax/federation/status/tally"
	"parallax/federation/trace"
	"parallax/internal/entry"
	"parallax/internal/names"
	"parallax/ledger/topiclog"
	"parallax/ledger/upkeep"
	"parallax/replicator"
)

// op is what a call asks for. Brokers of different versions exchange these names.
type op string

const (
	// Of any broker.
	opPing          op = "ping"
	opRefresh       op = "refresh"
	opRepair        op = "repair"
	opCheckQuotas   op = "check-quotas"
	opFootprint     op = "footprint"      // of Tenant; with Force, after trimming
	opSurvey        op = "survey"         // its share of Scope
	opForgetSchemas op = "forget-schemas" // Topic's have changed
	opBeginHold     op = "begin-hold"     // on the namespace of Bundle
	opRelease       op = "release"        // likewise

	// Of the owner of Bundle.
	opUnloadBundle op = "unload-bundle"
	opSplitBundle  op = "split-bundle"
	opHold         op = "hold"
	opDeliver      op = "deliver" // to Destination
	opBackfills    op = "backfills"
	opStrandings   op = "strandings"

	// Of the owner of Topic, as the name of a partitioned topic.
	opCreateCount op = "create-count"
	opGrowCount   op = "grow-count"
	opAdoptCount  op = "adopt-count"
	opDeleteCount op = "delete-count"

	// Of the owner of Topic, as one log. Those of a restore are in restore.go.
	opExists             op = "exists"
	opCreate             op = "create"
	opCheckDeletable     op = "check-deletable"
	opDelete             op = "delete"
	opErase              op = "erase" // carry out Order on it
	opInactive           op = "inactive"
	opCollect            op = "collect" // delete it if it is inactive
	opUnload             op = "unload"
	opTerminate          op = "terminate"
	opStats              op = "stats"
	opSubscriptions      op = "subscriptions"
	opCreateSubscription op = "create-subscription"
	opDeleteSubscription op = "delete-subscription"
	opSeek               op = "seek"

	// Likewise, to look into the log and to manage backlogs.
	opInternalStats             op = "internal-stats"
	opCompact                   op = "compact"
	opCompactionStatus          op = "compaction-status"
	opOffload                   op = "offload" // before Target.ID
	opOffloadStatus             op = "offload-status"
	opPeek                      op = "peek"
	opLastMessage               op = "last-message"
	opIDByTime                  op = "id-by-time"
	opGiveUp                    op = "give-up"
	opGiveUpAll                 op = "give-up-all"
	opCleared                   op = "cleared"
	opRewind                    op = "rewind" // what Subscription has given up from Cut.Asked on
	opForgetCleared             op = "forget-cleared"
	opSubscriptionProperties    op = "subscription-properties"
	opSetSubscriptionProperties op = "set-subscription-properties"

	// Likewise, about its replication.
	opHolding         op = "holding"
	opLook            op = "look"
	opSkipEntry       op = "skip-entry"
	opReplicated      op = "replicated"
	opSetReplicated   op = "set-replicated"
	opProtection      op = "protection" // in Destination
	opListStranded    op = "list-stranded"
	opStrandedEntries op = "stranded-entries"
)

// call is one step of an admin request, made at whichever broker owns its subject.
type call struct {
	Op     op           `json:"op"`
	Topic  names.Topic  `json:"topic,omitzero"`
	Bundle names.Bundle `json:"bundle,omitzero"`
	Tenant string       `json:"tenant,omitzero"`
	Scope  tally.Scope  `json:"scope,omitzero"`

	Create       creation             `json:"create,omitzero"`
	Force        bool                 `json:"force,omitzero"`
	Inactive     bool                 `json:"inactive,omitzero"` // that is why a count is deleted
	Partitions   int                  `json:"partitions,omitzero"`
	Origin       string               `json:"origin,omitzero"` // the region that a count comes from
	Subscription string               `json:"subscription,omitzero"`
	Properties   map[string]string    `json:"properties,omitempty"`
	Replicated   bool                 `json:"replicated,omitzero"` // the subscription is to be
	Start        subscription.Start   `json:"start,omitzero"`
	Target       subscription.Target  `json:"target,omitzero"`
	Cut          subscription.Cut     `json:"cut,omitzero"`
	Pick         subscription.Pick    `json:"pick,omitzero"`
	Detailed     bool                 `json:"detailed,omitzero"` // stats with backlogs' publish times, or ledgers' metadata
	Destination  string               `json:"destination,omitzero"`
	Order        string               `json:"order,omitzero"`
	ByTopicCount bool                 `json:"byTopicCount,omitzero"`
	Skip         replicator.Skip      `json:"skip,omitzero"`
	Look         trace.Question       `json:"look,omitzero"`
	Terms        federation.HoldTerms `json:"terms,omitzero"`

	Survival federation.Survival      `json:"survival,omitzero"`
	Stranded federation.StrandedQuery `json:"stranded,omitzero"`

	Keep    topiclog.Keeping `json:"keep,omitzero"` // for a log that is deleted; zero if it is not kept
	Restore *restoreStep     `json:"restore,omitempty"`
}

// point returns the place whose owner the call is made of.
func (c call) point() point {
	switch c.Op {
	case opUnloadBundle, opSplitBundle, opHold, opDeliver, opBackfills, opStrandings:
		return point{c.Bundle.Namespace, c.Bundle.From}
	}
	return pointOf(c.Topic)
}

// result has the fields that its call's op gives.
type result struct {
	Exists        bool                         `json:"exists,omitzero"`
	Inactive      bool                         `json:"inactive,omitzero"`
	Collected     bool                         `json:"collected,omitzero"`
	Epoch         uint64                       `json:"epoch,omitzero"` // of the claim that a move ended
	Stats         *topic.Stats                 `json:"stats,omitempty"`
	Subscriptions []string                     `json:"subscriptions,omitempty"`
	Durable       map[string]map[string]string `json:"durable,omitempty"`    // the properties of each durable one
	Replicated    []string                     `json:"replicated,omitempty"` // those of them that are
	Protection    []federation.Protection      `json:"protection,omitempty"`
	Internal      *topic.InternalStats         `json:"internal,omitempty"`
	Compaction    compaction.Status            `json:"compaction,omitzero"`
	Offload       topic.OffloadStatus          `json:"offload,omitzero"`
	Peeked        subscription.Peeked          `json:"peeked,omitzero"`
	Last          subscription.Last            `json:"last,omitzero"`
	ID            entry.ID                     `json:"id,omitzero"`
	Properties    map[string]string            `json:"properties,omitempty"`
	Repair        *upkeep.Progress             `json:"repair,omitempty"`
	Holding       federation.Holding           `json:"holding,omitzero"`
	Footprint     topiclog.Footprint           `json:"footprint,omitzero"`
	Share         *share                       `json:"share,omitempty"`
	Skipped       federation.Skipped           `json:"skipped,omitzero"`
	Sighting      trace.Sighting               `json:"sighting,omitzero"`
	Held          federation.Held              `json:"held,omitzero"`

	Backfills map[string]federation.BackfillReport `json:"backfills,omitempty"` // by destination

	Strandings []federation.Stranding  `json:"strandings,omitempty"`
	Stranded   federation.StrandedPage `json:"stranded,omitzero"`

	Restored DeletedTopic           `json:"restored,omitzero"`
	Cleared  []subscription.Cleared `json:"cleared,omitempty"`
}
