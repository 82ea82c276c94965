package isotach

import (
	"context"
	"encoding/json"
	"fmt"

	"isotach/field"
	"isotach/query"
	"isotach/query/catalog"
	"isotach/query/request"
	"isotach/store"
)

// Store is a Client that works on a store in this process.
type Store struct {
	*store.Store
	*query.Engine
	warn func(error)
}

// List implements Client.
func (s *Store) List(ctx context.Context, listing catalog.Listing, to Receiver) error {
	reader, err := catalog.List(ctx, s.Store, listing)
	if err != nil {
		return err
	}
	return Drain(reader, to)
}

// Read implements Client.
func (s *Store) Read(ctx context.Context, asked *query.Request, to Receiver) error {
	plan, err := s.Plan(ctx, asked)
	if err != nil {
		return err
	}
	return deliver(ctx, plan, to)
}

// ReadArray implements Client.
func (s *Store) ReadArray(ctx context.Context, asked *query.Request, into *Array) error {
	ticket, err := json.Marshal(asked)
	if err != nil {
		return err
	}
	return s.ReadTicket(ctx, ticket, into)
}

// ReadTicket is ReadArray for a request in JSON.
func (s *Store) ReadTicket(ctx context.Context, ticket []byte, into *Array) error {
	return s.Promptly(ctx, func(ctx context.Context, _ func() error) error {
		plan, err := s.PlanArray(ctx, ticket)
		if err != nil {
			return err
		}
		if err := into.Fit(plan.Schema()); err != nil {
			return err
		}
		return plan.Fill(ctx, into.Values)
	})
}

// Reports implements Client.
func (s *Store) Reports(ctx context.Context, asked *request.StationRequest, to Receiver) error {
	plan, err := s.PlanReports(ctx, asked)
	if err != nil {
		return err
	}
	return deliver(ctx, plan, to)
}

// Files implements Client.
func (s *Store) Files(ctx context.Context, asked *request.FileRequest, to Receiver) error {
	plan, err := s.PlanFiles(ctx, asked)
	if err != nil {
		return err
	}
	return deliver(ctx, plan, to)
}

func deliver(ctx context.Context, result query.Result, to Receiver) error {
	if err := to.Start(result.Schema()); err != nil {
		return err
	}
	return result.Stream(ctx, to.Write)
}

// Explain implements Client.
func (s *Store) Explain(ctx context.Context, asked *query.Request) (*request.Explanation, error) {
	plan, err := s.Plan(ctx, asked)
	if err != nil {
		return nil, err
	}
	return plan.Explain(ctx)
}

// SealBy implements Client.
func (s *Store) SealBy(ctx context.Context, dataset string, runs []field.Time, rule store.Sealing) (store.Receipt, error) {
	receipt, err := s.Store.SealBy(ctx, dataset, runs, rule)
	if err != nil {
		return receipt, err
	}
	return receipt, s.Settle(ctx, dataset, nil)
}

// Expect implements Client.
func (s *Store) Expect(ctx context.Context, dataset string, wanted store.Declaring) (store.Declared, error) {
	declared, err := s.Store.Expect(ctx, dataset, wanted)
	if err != nil || len(declared.Runs) == 0 {
		return declared, err
	}
	return declared, s.Settle(ctx, dataset, nil)
}

// Settle does what follows a commit: it builds the series layout, and frees dead space. Progress may be nil.
func (s *Store) Settle(ctx context.Context, dataset string, progress func(done, total int64)) error {
	if err := s.BuildSeries(ctx, dataset, progress); err != nil {
		return fmt.Errorf("the commit is stored and readable, but its series layout is unfinished (a gateway, or the next ingest or seal, will finish it): %w", err)
	}
	s.Tidy(ctx)
	return nil
}

// Tidy frees dead space in a store that no gateway looks after. The call has succeeded even if this does not.
func (s *Store) Tidy(ctx context.Context) {
	if _, err := s.SweepIfDue(ctx); err != nil && ctx.Err() == nil {
		s.warn(fmt.Errorf("could not free the space of old data: %w", err))
	}
}

// Remove implements Client.
func (s *Store) Remove(ctx context.Context, dataset string, runs []field.Time) error {
	if err := s.Store.Remove(ctx, dataset, runs); err != nil {
		return err
	}
	s.Tidy(ctx)
	return nil
}

// Begin implements Client.
func (s *Store) Begin(ctx context.Context, dataset string, options store.WriteOptions) (Write, error) {
	begun, err := s.Store.Begin(ctx, dataset, options)
	if err != nil {
		return nil, err
	}
	return &singlePiece{
		piece:  begun.Piece(pieceName),
		staged: begun,
		finish: func(ctx context.Context, progress func(done, total int64)) error {
			return s.Settle(ctx, dataset, progress)
		},
	}, nil
}
