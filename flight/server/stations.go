package server

import (
	"bytes"
	"context"
	"encoding/json"

	"isotach/query"
	"isotach/query/request"
)

// planOther answers a ticket for reports or files, and returns nil for any other.
func (s *service) planOther(ctx context.Context, ticket []byte) (query.Result, error) {
	var keys struct{ Stations, Files json.RawMessage }
	if !bytes.Contains(ticket, []byte(`"stations"`)) && !bytes.Contains(ticket, []byte(`"files"`)) {
		return nil, nil // a request is not parsed twice for nothing
	}
	_ = json.Unmarshal(ticket, &keys) // the ticket's own parser reports any error
	switch {
	case keys.Stations != nil:
		var asked request.StationRequest
		if err := request.SetKeys(&asked, ticket); err != nil {
			return nil, err
		}
		return s.engine.PlanReports(ctx, &asked)
	case keys.Files != nil:
		var asked request.FileRequest
		if err := request.SetKeys(&asked, ticket); err != nil {
			return nil, err
		}
		return s.engine.PlanFiles(ctx, &asked)
	}
	return nil, nil
}
