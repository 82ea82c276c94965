package spark

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/fault"
	"isotach/query/request"
	"isotach/sql"
)

const (
	// partRows is about what Spark takes a tenth of a second to scan, which makes the cost of a task small.
	partRows = 4 << 20
	// pooledPerRow is about how many values the engine aggregates across members in the time that Spark scans one row.
	pooledPerRow = 4
)

// answer tells Spark which of the filters and aggregates that it offered to push down the gateway will do.
type answer struct {
	Exact      []bool     `json:"exact"`
	Aggregated sql.Extent `json:"aggregated"`
	Schema     schema     `json:"schema"`
	Rows       int64      `json:"rows"`
	Partitions int64      `json:"partitions"`
}

type planCommand struct {
	sql.Offer
	Partitions int64 `json:"partitions"`
}

func (s *server) plan(ctx context.Context, _ *call, command *planCommand) (any, error) {
	deal, err := s.planner.Offer(ctx, &command.Offer)
	if err != nil {
		return nil, err
	}
	a := answer{deal.Exact, deal.Aggregated, schemaOf(deal.Fields()), deal.Rows(), command.Partitions}
	work := a.Rows
	if a.Aggregated == sql.Complete {
		work += deal.Unaggregated / pooledPerRow
	}
	if !deal.CanSplit() {
		a.Partitions = 1
	} else if a.Partitions == 0 {
		a.Partitions = min(mostPartitions, 1+work/partRows)
	}
	return a, nil
}

type readCommand struct {
	sql.Offer
	Part request.Part `json:"part"`
	// Skip counts the rows that another gateway has sent already.
	Skip int64 `json:"skip"`
}

func (s *server) read(ctx context.Context, c *call, command *readCommand) (any, error) {
	if part := command.Part; part.Index < 0 || part.Index >= part.Of || part.Of > mostPartitions || command.Skip < 0 {
		return nil, fault.Invalid.Keyf("part", "there is no row %d of part %d of %d", command.Skip, part.Index, part.Of)
	}
	deal, err := s.planner.Offer(ctx, &command.Offer)
	if err != nil {
		return nil, err
	}
	return struct{}{}, deal.Stream(ctx, command.Part, command.Skip, func(batch arrow.RecordBatch) error {
		return c.send(batchFrame, encode(batch)...)
	})
}
