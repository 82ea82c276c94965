package sql

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"isotach/sql/duck"
)

const (
	inEngine = "engine"
	inDuckDB = "duckdb"
	// shownRequests is how many of a table's requests are spelled out.
	shownRequests = 3
)

func newExplanation() *listing { return newListing("explain", "runs_in", "step", "detail") }

// explain lists what the engine does, and the text that is left for DuckDB.
func (p *planner) explain(planned *plan, query node) (*listing, error) {
	l := newExplanation()
	for i, s := range p.scans {
		detail, outputs := s.source.name(), s.allOutputs()
		if planned.query != nil {
			detail, outputs = fmt.Sprintf("%s, as %s(%d)", detail, duck.ScanFunction, i), mentioned(s, query)
		}
		l.add(inEngine, "scan", fmt.Sprintf("%s: at most %s rows", detail, humanize.Comma(s.Rows())))
		if err := p.explainScan(l, s, outputs); err != nil {
			return nil, err
		}
	}
	if planned.query != nil {
		l.add(inDuckDB, "query", planned.text)
	}
	return l, nil
}

func (p *planner) explainScan(l *listing, s *scan, outputs []int) error {
	for _, taken := range s.taken {
		delete(taken.node, "alias")
		text, err := p.renderExpression(taken.node)
		if err != nil {
			return err
		}
		l.add(inEngine, taken.name, text)
	}
	if s.order != nil {
		var names []string
		for _, key := range s.order {
			names = append(names, s.source.fields()[key.column].Name)
		}
		l.add(inEngine, "sort", strings.Join(names, ", "))
	}
	if s.limit != nil {
		l.add(inEngine, "limit", fmt.Sprintf("%d rows, after skipping %d", s.Rows(), s.limit.skip))
	}
	if reports, ok := s.rows.(*reportSource); ok {
		l.add(inEngine, "reports", reports.describe())
		return nil
	}
	count := 0
	for request := range s.rows.Requests(s.needs(outputs)) {
		if count++; count > shownRequests {
			continue
		}
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(request); err != nil {
			return err
		}
		l.add(inEngine, "request", strings.TrimSpace(text.String()))
	}
	switch {
	case count == 0:
		l.add(inEngine, "request", "none: no values are read")
	case count > shownRequests:
		l.add(inEngine, "request", fmt.Sprintf("and %s more", humanize.Comma(int64(count-shownRequests))))
	}
	return nil
}

// mentioned returns the outputs that DuckDB may ask for. Which it does is only known once it runs.
func mentioned(s *scan, query node) []int {
	return slices.DeleteFunc(s.allOutputs(), func(i int) bool {
		isOutput := func(name string) bool { return strings.EqualFold(name, s.outputs[i].name) }
		return !contains(query, func(n node) bool {
			return ofClass("STAR", "POSITIONAL_REFERENCE")(n) && !n.has("columns") || n.has("expr") || n.text("ref_type") == "NATURAL" ||
				slices.ContainsFunc(n.names(), isOutput) || slices.ContainsFunc(listOf[string](n, "using_columns"), isOutput)
		})
	})
}
