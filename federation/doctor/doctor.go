// Package doctor examines the ways between every pair of regions, and says what to change.
//
// Each region surveys its own peers, since only it can tell what it reaches: it
// calls each one's web port, and looks topics up there as a link would. The
// region that was asked gathers the surveys, through a third region if need be,
// and diagnose turns them into findings without I/O. An examination changes
// nothing, and dials only what cluster records and lookups name.
package doctor

import (
	"context"
	"maps"
	"slices"
	"time"

	"parallax/federation"
	"parallax/federation/control"
	"parallax/internal/names"
	"parallax/internal/wire/client"
	"parallax/topology"
)

// defaultPatience is how long one step of a survey waits for an answer.
const defaultPatience = 4 * time.Second

var (
	methodGreet  = control.Method[struct{}, greeting]("DoctorGreet")
	methodSurvey = control.Method[surveyOrder, survey]("DoctorSurvey")
)

// Broker is one of a region's live brokers.
type Broker struct {
	Name string `json:"name"`
	URL  string `json:"url"` // as advertised
	// Sample is a topic, existing or not, whose lookup names this broker. It is zero if the broker owns none.
	Sample names.Topic `json:"sample,omitzero"`
}

// Options configure a Service.
type Options struct {
	Calls          *control.Endpoint
	Federation     *federation.Config
	Brokers        func() []Broker
	Version        string
	MaxMessageSize int

	Dial     client.Dialer
	Now      func() time.Time // nil is the system's clock
	Patience time.Duration    // zero is defaultPatience
}

// Service is one broker's part in examinations. It runs nothing between them.
type Service struct{ opts Options }

// New returns a Service, which answers other regions' examinations from now on.
func New(o Options) *Service {
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Patience == 0 {
		o.Patience = defaultPatience
	}
	s := &Service{o}
	methodGreet.ServeStrangers(o.Calls, s.greet)
	methodSurvey.Serve(o.Calls, s.serveSurvey)
	return s
}

// Report is the outcome of an examination.
type Report struct {
	Asked    string    `json:"asked"` // the region that gathered it
	Regions  []Region  `json:"regions"`
	Paths    []Path    `json:"paths"`
	Findings []Finding `json:"findings"` // the problems first
}

// Problems counts the findings that stop or endanger replication.
func (r Report) Problems() (n int) {
	for _, f := range r.Findings {
		if f.Severity == Problem {
			n++
		}
	}
	return n
}

// Region is one that some region has registered.
type Region struct {
	Name     string `json:"name"`
	Surveyed bool   `json:"surveyed"` // if not, the paths from it are unknown
	Version  string `json:"version,omitzero"`
}

// Examine surveys from every region that can be reached.
func (s *Service) Examine(ctx context.Context) Report {
	calls, local := s.opts.Calls, s.opts.Calls.Region().Name
	surveys := map[string]survey{}
	gather := func(through string, regions []string) {
		patience := s.surveyTime()
		if through != "" {
			patience += s.opts.Patience
		}
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if through == "" {
			for region, o := range methodSurvey.Each(ctx, calls, regions, surveyOrder{}) {
				if o.Err == nil {
					surveys[region] = o.Answer
				}
			}
		} else if answer, err := methodSurvey.Call(ctx, calls, through, surveyOrder{Of: regions[0]}); err == nil {
			surveys[regions[0]] = answer
		}
	}
	gather("", append(calls.Peers(), local))
	for _, through := range slices.Sorted(maps.Keys(surveys)) {
		for _, p := range surveys[through].Paths {
			if _, have := surveys[p.To]; !have && p.Web.OK && p.Registered && through != local {
				gather(through, []string{p.To})
			}
		}
	}
	return diagnose(local, surveys)
}

// surveyTime covers a survey's three steps, and the call that asks for it.
func (s *Service) surveyTime() time.Duration { return 4 * s.opts.Patience }

// surveyOrder asks a region for its survey, or to fetch that of the one named.
type surveyOrder struct {
	Of string `json:"of,omitzero"`
}

func (s *Service) serveSurvey(ctx context.Context, _ topology.Region, order surveyOrder) (survey, error) {
	if order.Of != "" {
		return methodSurvey.Call(ctx, s.opts.Calls, order.Of, surveyOrder{})
	}
	return s.survey(ctx), nil
}
