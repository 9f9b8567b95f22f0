package monitoring

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"parallax/e2e/harness"
)

// board is what decides the queries that Grafana sends for a dashboard.
type board struct {
	Title      string
	Templating struct{ List []variable }
	Panels     []panel
}

type variable struct {
	Name, Type, Query, AllValue string
	IncludeAll                  bool
}

type panel struct {
	Title           string
	Targets         []target
	Transformations []struct {
		Options struct {
			IndexByName           map[string]int
			RowField, ColumnField string
		}
	}
}

type target struct {
	Expr, LegendFormat string
	Range              bool
}

func readBoards(t *testing.T) (boards []board) {
	files, err := filepath.Glob("../../dashboards/grafana/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		var b board
		require.NoError(t, json.Unmarshal(read(t, file), &b))
		boards = append(boards, b)
	}
	return boards
}

// choice is a value for each variable.
type choice map[string]string

func (c choice) fill(text string) string {
	return os.Expand(text, func(name string) string {
		if name == "1" { // label_replace's, which Grafana leaves alone
			return "$1"
		}
		return c[name]
	})
}

func (c choice) with(name, value string) choice {
	c = maps.Clone(c)
	c[name] = value
	return c
}

var (
	labelValues = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	legendLabel = regexp.MustCompile(`\{\{(\w+)\}\}`)
)

// choices returns every way to pick one entry from each of a dashboard's menus.
func (b board) choices(t *testing.T, p prometheus) []choice {
	// Windows that hold the whole test, however slowly it runs.
	all := []choice{{"__rate_interval": "1h", "__range": "1h"}}
	for _, v := range b.Templating.List {
		if v.Type == "datasource" {
			continue
		}
		var next []choice
		for _, c := range all {
			for _, value := range v.menu(t, p, c) {
				next = append(next, c.with(v.Name, value))
			}
		}
		all = next
	}
	return all
}

func (v variable) menu(t *testing.T, p prometheus, c choice) (values []string) {
	call := labelValues.FindStringSubmatch(c.fill(v.Query))
	require.NotNil(t, call, v.Query)
	harness.Eventually(t, func() error {
		results, err := p.query(fmt.Sprintf("group by (%s) (%s)", call[2], call[1]), false)
		for _, labels := range results {
			values = append(values, string(labels[model.LabelName(call[2])]))
		}
		return err
	})
	require.NotContains(t, values, "", v.Query)
	if v.IncludeAll {
		values = append(values, v.AllValue)
	}
	return values
}

// listsAlerts is true of the panels that are rightly empty while all is well.
func (p panel) listsAlerts() bool {
	return slices.ContainsFunc(p.Targets, func(t target) bool { return strings.Contains(t.Expr, "ALERTS") })
}

// keys returns the labels by which a table or a matrix arranges its results.
func (p panel) keys() (keys []string) {
	for _, t := range p.Transformations {
		keys = append(slices.AppendSeq(keys, maps.Keys(t.Options.IndexByName)), t.Options.RowField, t.Options.ColumnField)
	}
	slices.Sort(keys)
	return slices.DeleteFunc(keys, func(k string) bool { return k == "" || strings.HasPrefix(k, "Value") })
}

// check returns nil if each of the panel's queries has data, with the labels that the panel shows it by.
func (p panel) check(server prometheus, c choice) error {
	for _, t := range p.Targets {
		expr := c.fill(t.Expr)
		results, err := server.query(expr, t.Range)
		if err != nil {
			return err
		}
		if err := server.readsRealSeries(expr); err != nil {
			return err
		}
		if err := p.canShow(t, results); err != nil {
			return fmt.Errorf("%s: %w", expr, err)
		}
	}
	return nil
}

func (p panel) canShow(t target, results []model.Metric) error {
	if p.listsAlerts() {
		return nil // each alert has only some of the columns
	}
	want := p.keys()
	for _, m := range legendLabel.FindAllStringSubmatch(t.LegendFormat, -1) {
		want = append(want, m[1])
	}
	if len(want) == 0 && len(results) > 1 {
		return fmt.Errorf("nothing tells %v apart", results)
	}
	for _, labels := range results {
		if slices.ContainsFunc(want, func(name string) bool { return labels[model.LabelName(name)] == "" }) {
			return fmt.Errorf("%v lacks one of the labels %v", labels, want)
		}
		// A further label would keep a table's queries from merging into one row.
		if len(p.Transformations) > 0 && len(labels) != len(want) {
			return fmt.Errorf("%v has more labels than %v", labels, want)
		}
	}
	return nil
}
