package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

// table has a row for each combination of its keys, as it is at the end of the
// time range. Every column's query must give exactly the keys' labels.
type table struct {
	title, about string
	empty        string // shown when there are no rows
	keys         []key
	columns      []column // sorted by the first, highest first
	lowestFirst  bool
	top          int // if set, only so many rows are kept: the highest of the first column
}

// key is a label, shown as a column. Its jump can use ${__data.fields.LABEL}.
type key struct {
	label, title string
	jump         jump
}

type column struct {
	title  string // a column without one only selects the rows
	unit   unit
	levels levels
	words  words
	expr   string
}

// The options of Grafana's table and of its transformations.
type (
	tableOptions struct {
		ShowHeader bool                           `json:"showHeader"`
		SortBy     []common.TableSortByFieldState `json:"sortBy,omitempty"`
	}
	organizeOptions struct {
		Exclude map[string]bool   `json:"excludeByName"`
		Index   map[string]int    `json:"indexByName"`
		Rename  map[string]string `json:"renameByName"`
	}
	sortOptions struct {
		Sort []sortField `json:"sort"`
	}
	sortField struct {
		Field string `json:"field"`
	}
	matrixOptions struct {
		Row    string `json:"rowField"`
		Column string `json:"columnField"`
		Value  string `json:"valueField"`
		Empty  string `json:"emptyValue"`
	}
)

func newTable(title, about, empty string, sortBy ...common.TableSortByFieldState) *dashboard.PanelBuilder {
	return newPanel("table", title, about).NoValue(empty).
		Custom(common.TableFieldOptions{Align: common.FieldTextAlignmentAuto, MinWidth: new(80.0)}).
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdThresholds)).
		Options(tableOptions{ShowHeader: true, SortBy: sortBy})
}

func (t table) height() uint32 {
	if t.top > 0 {
		return 11
	}
	return 7
}

func (t table) builder() *dashboard.PanelBuilder {
	order := common.TableSortByFieldState{DisplayName: cmp.Or(t.columns[0].title, t.keys[0].title), Desc: new(!t.lowestFirst)}
	b := newTable(t.title, t.about, t.empty, order)
	fields := organizeOptions{Exclude: map[string]bool{"Time": true}, Index: map[string]int{}, Rename: map[string]string{}}
	show := func(field, title string) { fields.Index[field], fields.Rename[field] = len(fields.Index), title }
	for _, k := range t.keys {
		show(k.label, k.title)
		if k.jump != (jump{}) {
			b.OverrideByName(k.title, []dashboard.DynamicConfigValue{{Id: "links", Value: k.jump.links()}})
		}
		if k.label == "topic" {
			b.OverrideByName(k.title, []dashboard.DynamicConfigValue{{Id: "custom.minWidth", Value: 320}})
		}
	}
	for i, c := range t.columns {
		b.WithTarget(atEnd(i, t.query(i), "table"))
		field := "Value"
		if len(t.columns) > 1 {
			field += " #" + refID(i)
		}
		if c.title == "" {
			fields.Exclude[field] = true
			continue
		}
		show(field, c.title)
		b.OverrideByName(c.title, c.style())
	}
	return b.WithTransformation(dashboard.DataTransformerConfig{Id: "merge", Options: struct{}{}}).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: fields})
}

// query is a column's, confined to the top rows.
func (t table) query(i int) string {
	if t.top == 0 {
		return t.columns[i].expr
	}
	rows := fmt.Sprintf("topk(%d, %s)", t.top, t.columns[0].expr)
	if i == 0 {
		return rows
	}
	var labels []string
	for _, k := range t.keys {
		labels = append(labels, k.label)
	}
	return fmt.Sprintf("(%s) and on (%s) %s", t.columns[i].expr, strings.Join(labels, ", "), rows)
}

func (c column) style() []dashboard.DynamicConfigValue {
	style := []dashboard.DynamicConfigValue{{Id: "unit", Value: cmp.Or(c.unit, count)}, {Id: "mappings", Value: c.words.mappings()}}
	if c.levels == nil {
		return style
	}
	cells := common.NewTableColoredBackgroundCellOptions()
	cells.Mode = new(common.TableCellBackgroundDisplayModeBasic)
	return append(style,
		dashboard.DynamicConfigValue{Id: "thresholds", Value: c.levels.config()},
		dashboard.DynamicConfigValue{Id: "custom.cellOptions", Value: cells})
}

// matrix has a row for each sending region and a column for each receiving one.
// Its query gives the labels cluster and remote_cluster, and a cell leads to its link.
type matrix struct {
	title, about string
	unit         unit
	levels       levels
	expr         string
}

func (matrix) height() uint32 { return 7 }

func (m matrix) builder() *dashboard.PanelBuilder {
	const corner = "From ↓ to →"
	cells := append(column{unit: m.unit, levels: m.levels}.style(),
		dashboard.DynamicConfigValue{Id: "links", Value: toLink("${__data.fields[0]}", "${__field.name}").links()})
	return newTable(m.title, m.about, "No links", common.TableSortByFieldState{DisplayName: corner}).
		WithTarget(atEnd(0, m.expr, "table")).
		// Columns come in the order in which they are first met.
		WithTransformation(dashboard.DataTransformerConfig{Id: "sortBy", Options: sortOptions{[]sortField{{"remote_cluster"}}}}).
		WithTransformation(dashboard.DataTransformerConfig{Id: "groupingToMatrix", Options: matrixOptions{
			Row: "cluster", Column: "remote_cluster", Value: "Value", Empty: "null",
		}}).
		OverrideByFieldType("string", []dashboard.DynamicConfigValue{
			{Id: "displayName", Value: corner},
			{Id: "links", Value: toRegion("${__value.raw}").links()},
		}).
		OverrideByFieldType("number", cells)
}

// alerts lists the firing alerts that have the given labels.
func alerts(labels string) table {
	const by = "alertname, severity, cluster, remote_cluster, namespace, instance"
	return table{
		title: "Firing alerts", about: "Each has a section of its name in docs/runbook.md.", empty: "None",
		keys: []key{
			{label: "alertname", title: "Alert"},
			{label: "severity", title: "Severity"},
			regionKey,
			{label: "remote_cluster", title: "Peer"},
			namespaceKey,
			{label: "instance", title: "Process"},
		},
		columns:     []column{{expr: `group by (` + by + `) (ALERTS{alertstate="firing", alertname=~"Parallax.+", ` + labels + `})`}},
		lowestFirst: true,
	}
}

var (
	regionKey    = key{"cluster", "Region", toRegion("${__data.fields.cluster}")}
	namespaceKey = key{label: "namespace", title: "Namespace"}
	topicKey     = key{label: "topic", title: "Topic"}
	processKey   = key{label: "instance", title: "Process"}
)
