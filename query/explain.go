package query

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
)

// Explanation says what a plan will read and return.
type Explanation struct {
	Snapshot []int64  `json:"snapshot"`
	Columns  []string `json:"columns"`
	Rows     int64    `json:"rows"`
	// Layout is "map", "series", "mixed", or "none" if only constant fields are read.
	Layout string `json:"layout"`
	Reading
	Map    Reading `json:"map"`
	Series Reading `json:"series"`
	// Stages has a line for each stage of each column, with its inputs indented below it.
	Stages string `json:"stages"`
}

func (e *Explanation) String() string {
	text := fmt.Sprintf("snapshot: %s\nreturns:  %s rows of %s\nlayout:   %s\nreads:    %s\n",
		joinNumbers(e.Snapshot), humanize.Comma(e.Rows), strings.Join(e.Columns, ", "), e.Layout, e.Reading)
	if e.Layout == "mixed" {
		text += fmt.Sprintf("  map:    %s\n  series: %s\n", e.Map, e.Series)
	}
	return text + "stages:\n" + e.Stages
}

// Explain walks the plan without reading any values.
func (p *Plan) Explain(ctx context.Context) (*Explanation, error) {
	e := &Explanation{Snapshot: p.snapshots, Rows: p.Rows(), Layout: "none"}
	e.Columns = collect(p.outlines[0].columns, func(out *output) string { return out.Name })
	var counter tileCounter
	var stages strings.Builder
	if err := p.eachProducer(func(i int, units interval) error {
		drawn := map[stage]bool{}
		for _, column := range p.outlines[i].columns {
			fmt.Fprintf(&stages, "  %s\n", column.Name)
			drawTree(&stages, column.stage, 2, drawn)
		}
		return p.producers[i].countTiles(ctx, units, &counter)
	}); err != nil {
		return nil, err
	}
	e.Map, e.Series, e.Stages = counter.maps, counter.series, stages.String()
	e.Reading = Reading{e.Map.Fields + e.Series.Fields, e.Map.Tiles + e.Series.Tiles, e.Map.Bytes + e.Series.Bytes}
	switch {
	case e.Map.Fields > 0 && e.Series.Fields > 0:
		e.Layout = "mixed"
	case e.Map.Fields > 0:
		e.Layout = mapLayout
	case e.Series.Fields > 0:
		e.Layout = seriesLayout
	}
	return e, nil
}
