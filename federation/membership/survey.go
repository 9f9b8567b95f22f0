package membership

import (
	"context"
	"slices"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/internal/names"
	"parallax/topology"
)

const surveyMethod = control.Method[subject, survey]("membership.Survey")

// subject is what a survey covers: everything, a namespace, or one topic of that.
type subject struct {
	Namespace names.Namespace `json:"namespace,omitzero"`
	Topic     names.Topic     `json:"topic,omitzero"`
	// Dropped leaves out the topics whose clusters include the region that answers.
	Dropped bool `json:"dropped,omitzero"`
}

// survey is one region's answer.
type survey struct {
	Stored Stored               `json:"stored"`
	Owing  []federation.Holding `json:"owing,omitempty"`
	// Sole are the namespaces with entries in a topic that has no other cluster.
	Sole []string `json:"sole,omitempty"`
}

// Stored sums up some topics of one region.
type Stored struct {
	Topics  int    `json:"topics"` // one for each partition that was used
	Entries uint64 `json:"entries"`
	Bytes   uint64 `json:"bytes"`
	Clients int    `json:"clients"` // producers and consumers
	Owed    uint64 `json:"owed"`    // entries that other regions have yet to confirm
}

func (s *Service) survey(ctx context.Context, regions []string, of subject) map[string]control.Outcome[survey] {
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	return surveyMethod.Each(ctx, s.calls, regions, of)
}

func (s *Service) surveyHere(ctx context.Context, _ topology.Region, of subject) (answer survey, err error) {
	if err := s.config.Refresh(ctx); err != nil {
		return answer, err
	}
	view := s.config.View()
	namespaces := []names.Namespace{of.Namespace}
	if of.Namespace == (names.Namespace{}) {
		namespaces = view.AllNamespaces()
	}
	holdings, err := s.broker.Holdings(ctx, namespaces, func(t names.Topic) bool {
		if of.Dropped && slices.Contains(view.TopicReplicas(t), s.local) {
			return false
		}
		return federation.Order{Namespace: t.Namespace, Topic: of.Topic}.Covers(t)
	})
	for _, h := range holdings {
		answer.Stored.add(h)
		if len(h.Debts) > 0 {
			h.Replicated, h.Through = nil, nil // the asker has no use for them
			answer.Owing = append(answer.Owing, h)
		}
		if h.Entries > 0 && slices.Equal(view.TopicReplicas(h.Topic), []string{s.local}) {
			answer.Sole = append(answer.Sole, h.Topic.Namespace.String())
		}
	}
	slices.Sort(answer.Sole)
	answer.Sole = slices.Compact(answer.Sole)
	return answer, err
}

func (s *Stored) add(h federation.Holding) {
	s.Topics++
	s.Entries += h.Entries
	s.Bytes += h.Bytes
	s.Clients += h.Clients
	for _, d := range h.Debts {
		s.Owed += d.Entries
	}
}
