package query

import (
	"context"
	"fmt"
	"strings"

	"isotach/internal/small"
	"isotach/query/internal/scan"
	"isotach/query/internal/stage"
	"isotach/query/request"
)

// Explain walks the plan without reading any values.
func (p *Plan) Explain(ctx context.Context) (*request.Explanation, error) {
	e := &request.Explanation{Snapshot: p.snapshots, Rows: p.Rows(), Layout: "none"}
	e.Columns = small.Collect(p.outlines[0].Columns, func(out *stage.Column) string { return out.Name })
	var counter scan.TileCounter
	var stages strings.Builder
	if err := p.eachProducer(func(i int, units small.Interval) error {
		drawn := map[stage.Stage]bool{}
		for _, column := range p.outlines[i].Columns {
			fmt.Fprintf(&stages, "  %s\n", column.Name)
			stage.DrawTree(&stages, column.Stage, 2, drawn)
		}
		return p.producers[i].CountTiles(ctx, units, &counter)
	}); err != nil {
		return nil, err
	}
	e.Map, e.Series, e.Stages = counter.Maps, counter.Series, stages.String()
	e.Reading = request.Reading{Fields: e.Map.Fields + e.Series.Fields, Tiles: e.Map.Tiles + e.Series.Tiles, Bytes: e.Map.Bytes + e.Series.Bytes}
	switch {
	case e.Map.Fields > 0 && e.Series.Fields > 0:
		e.Layout = "mixed"
	case e.Map.Fields > 0:
		e.Layout = request.MapLayout
	case e.Series.Fields > 0:
		e.Layout = request.SeriesLayout
	}
	return e, nil
}
