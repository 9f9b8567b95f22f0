package admin

import (
	"cmp"
	"encoding/json"
	"math"
	"strings"
	"time"

	"parallax/federation/policy"
	"parallax/internal/fault"
)

const megabyte int64 = 1 << 20

type retentionPolicies struct {
	Minutes   int64 `json:"retentionTimeInMinutes"`
	Megabytes int64 `json:"retentionSizeInMB"`
}

var asRetention = asObject(retentionPolicies{},
	func(j retentionPolicies) (r policy.Retention, err error) {
		if r.Time, err = scale("retentionTimeInMinutes, which is -1 for no limit,", j.Minutes, time.Minute); err == nil {
			r.Bytes, err = scale("retentionSizeInMB, which is -1 for no limit,", j.Megabytes, megabyte)
		}
		return r, err
	},
	func(r policy.Retention) retentionPolicies {
		return retentionPolicies{unscale(r.Time, time.Minute), unscale(r.Bytes, megabyte)}
	})

// backlogQuota has both kinds of limit. Its type says which of them counts.
type backlogQuota struct {
	OldSize *int64             `json:"limit"`
	Size    *int64             `json:"limitSize"`
	Seconds *int32             `json:"limitTime"`
	Action  policy.QuotaAction `json:"policy"`
}

var asSizeQuota = asObject(backlogQuota{},
	func(j backlogQuota) (q policy.BacklogQuota[int64], err error) {
		size := cmp.Or(j.Size, j.OldSize)
		if size == nil {
			return q, fault.New(fault.BadRequest, "a backlog quota of type %s needs limitSize", sizeQuota)
		}
		return policy.BacklogQuota[int64]{Limit: max(*size, policy.Unlimited), Action: j.Action}, nil
	},
	func(q policy.BacklogQuota[int64]) backlogQuota {
		return backlogQuota{&q.Limit, &q.Limit, new(int32(policy.Unlimited)), q.Action}
	})

var asAgeQuota = asObject(backlogQuota{},
	func(j backlogQuota) (q policy.BacklogQuota[time.Duration], err error) {
		if j.Seconds == nil {
			return q, fault.New(fault.BadRequest, "a backlog quota of type %s needs limitTime", ageQuota)
		}
		q.Action = j.Action
		q.Limit, err = scale("limitTime", max(int64(*j.Seconds), policy.Unlimited), time.Second)
		return q, err
	},
	func(q policy.BacklogQuota[time.Duration]) backlogQuota {
		none := new(int64(policy.Unlimited))
		return backlogQuota{none, none, new(inSeconds(q.Limit)), q.Action}
	})

func inSeconds(d time.Duration) int32 { return int32(min(unscale(d, time.Second), math.MaxInt32)) }

type inactiveTopicPolicies struct {
	Mode    policy.InactivityMode `json:"inactiveTopicDeleteMode"`
	Seconds int32                 `json:"maxInactiveDurationSeconds"`
	Delete  bool                  `json:"deleteWhileInactive"`
}

var asInactivity = asObject(inactiveTopicPolicies{Mode: policy.WithoutSubscriptions},
	func(j inactiveTopicPolicies) (policy.Inactivity, error) {
		if !j.Delete {
			j.Seconds = max(j.Seconds, 0)
		}
		return policy.Inactivity{Delete: j.Delete, Mode: j.Mode, After: time.Duration(j.Seconds) * time.Second}, nil
	},
	func(i policy.Inactivity) inactiveTopicPolicies {
		return inactiveTopicPolicies{i.Mode, inSeconds(i.After), i.Delete}
	})

type publishRate struct {
	Messages int32 `json:"publishThrottlingRateInMsg"`
	Bytes    int64 `json:"publishThrottlingRateInByte"`
}

var asPublishRate = asObject(publishRate{},
	func(j publishRate) (policy.Rate, error) {
		return policy.Rate{Messages: max(int64(j.Messages), 0), Bytes: max(j.Bytes, 0)}, nil
	},
	func(r policy.Rate) publishRate {
		return publishRate{int32(cmp.Or(r.Messages, policy.Unlimited)), cmp.Or(r.Bytes, policy.Unlimited)}
	})

type dispatchRate struct {
	Messages int32 `json:"dispatchThrottlingRateInMsg"`
	Bytes    int64 `json:"dispatchThrottlingRateInByte"`
	Relative bool  `json:"relativeToPublishRate"`
	Seconds  int32 `json:"ratePeriodInSecond"`
}

var asDispatchRate = asObject(dispatchRate{},
	func(j dispatchRate) (policy.Rate, error) {
		period := time.Duration(cmp.Or(j.Seconds, 1)) * time.Second
		return policy.Rate{Messages: max(int64(j.Messages), 0), Bytes: max(j.Bytes, 0), Period: period, Relative: j.Relative}, nil
	},
	func(r policy.Rate) dispatchRate {
		if r.Period == 0 { // the settings' rate, which spells no limit as 0
			return dispatchRate{Messages: int32(r.Messages), Bytes: r.Bytes, Seconds: 1}
		}
		return dispatchRate{int32(cmp.Or(r.Messages, policy.Unlimited)), cmp.Or(r.Bytes, policy.Unlimited), r.Relative, inSeconds(r.Period)}
	})

type subscribeRate struct {
	Times   int32 `json:"subscribeThrottlingRatePerConsumer"`
	Seconds int32 `json:"ratePeriodInSecond"`
}

var asSubscribeRate = asObject(subscribeRate{},
	func(j subscribeRate) (policy.SubscribeRate, error) {
		return policy.SubscribeRate{Times: int(max(j.Times, 0)), Period: cmp.Or(time.Duration(j.Seconds)*time.Second, policy.DefaultSubscribePeriod)}, nil
	},
	func(r policy.SubscribeRate) subscribeRate {
		return subscribeRate{int32(cmp.Or(r.Times, policy.Unlimited)), inSeconds(r.Period)}
	})

// delayedDelivery counts in milliseconds.
type delayedDelivery struct {
	Tick      int64 `json:"tickTime"`
	Active    bool  `json:"active"`
	Longest   int64 `json:"maxDeliveryDelayInMillis"`
	GoLongest int64 `json:"maxDelayInMillis,omitempty"` // the Go library's name for Longest
}

var asDelayedDelivery = asObject(delayedDelivery{},
	func(j delayedDelivery) (d policy.DelayedDelivery, err error) {
		if j.Longest != 0 && j.GoLongest != 0 && j.Longest != j.GoLongest {
			return d, fault.New(fault.BadRequest, "maxDeliveryDelayInMillis and maxDelayInMillis are one limit: give one, or the same value")
		}
		d.Off = !j.Active
		if d.Tick, err = scale("tickTime", j.Tick, time.Millisecond); err == nil {
			d.Longest, err = scale("maxDeliveryDelayInMillis", cmp.Or(j.Longest, j.GoLongest), time.Millisecond)
		}
		return d, err
	},
	func(d policy.DelayedDelivery) delayedDelivery {
		return delayedDelivery{d.Tick.Milliseconds(), !d.Off, d.Longest.Milliseconds(), d.Longest.Milliseconds()}
	})

type autoTopicCreation struct {
	Allowed    bool   `json:"allowAutoTopicCreation"`
	Type       string `json:"topicType,omitempty"`
	Partitions *int   `json:"defaultNumPartitions,omitempty"`
}

var asTopicCreation = asObject(autoTopicCreation{},
	func(j autoTopicCreation) (policy.TopicCreation, error) {
		const invalid = "Invalid configuration for autoTopicCreationOverride. the detail is " // in Pulsar's words
		partitions := *cmp.Or(j.Partitions, new(0))
		switch kind := strings.ToLower(j.Type); {
		case kind == "partitioned" && partitions > 0, kind == "non-partitioned" && partitions == 0:
			return policy.TopicCreation{Allowed: j.Allowed, Partitions: partitions}, nil
		case !j.Allowed:
			return policy.TopicCreation{}, nil
		case kind == "partitioned" && j.Partitions == nil:
			return policy.TopicCreation{}, fault.New(fault.Precondition, invalid+"[defaultNumPartitions] cannot be null when the type is partitioned.")
		case kind == "partitioned":
			return policy.TopicCreation{}, fault.New(fault.Precondition, invalid+"[defaultNumPartitions] cannot be less than 1 for partition type.")
		case kind == "non-partitioned":
			return policy.TopicCreation{}, fault.New(fault.Precondition, invalid+"[defaultNumPartitions] is not allowed to be set when the type is non-partition.")
		}
		return policy.TopicCreation{}, fault.New(fault.Precondition, `topicType must be "non-partitioned" or "partitioned", not %.100q`, j.Type)
	},
	func(c policy.TopicCreation) autoTopicCreation {
		switch {
		case c.Partitions > 0:
			return autoTopicCreation{c.Allowed, "partitioned", &c.Partitions}
		case c.Allowed:
			return autoTopicCreation{Allowed: true, Type: "non-partitioned"}
		}
		return autoTopicCreation{}
	})

type autoSubscriptionCreation struct {
	Allowed bool `json:"allowAutoSubscriptionCreation"`
}

var asSubscriptionCreation = asObject(autoSubscriptionCreation{},
	func(j autoSubscriptionCreation) (bool, error) { return j.Allowed, nil },
	func(allowed bool) autoSubscriptionCreation { return autoSubscriptionCreation{allowed} })

// undefinedStrategy stands for a compatibility strategy that is not set.
const undefinedStrategy = "UNDEFINED"

var asStrategy = spelling[policy.Compatibility]{
	func(what string, data json.RawMessage) (c policy.Compatibility, err error) {
		err = decode(data, what, &c)
		return c, err
	},
	func(c policy.Compatibility) any { return c },
}

// olderStrategies are the strategies' names in Pulsar's deprecated route.
var olderStrategies = map[policy.Compatibility]string{
	policy.AlwaysIncompatible: "AutoUpdateDisabled", policy.AlwaysCompatible: "AlwaysCompatible",
	policy.Backward: "Backward", policy.Forward: "Forward", policy.Full: "Full",
	policy.BackwardTransitive: "BackwardTransitive", policy.ForwardTransitive: "ForwardTransitive", policy.FullTransitive: "FullTransitive",
}

var asOlderStrategy = spelling[policy.Compatibility]{
	func(what string, data json.RawMessage) (policy.Compatibility, error) {
		given, err := asStrategy.read(what, data)
		for strategy, name := range olderStrategies {
			if name == string(given) {
				return strategy, nil
			}
		}
		return given, err
	},
	func(c policy.Compatibility) any { return olderStrategies[c] },
}
