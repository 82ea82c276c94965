package flight

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/query"
	"isotach/query/request"
)

// planOther answers a ticket for reports or files, and returns nil for any other.
func (s *service) planOther(ctx context.Context, ticket []byte) (query.Result, error) {
	var keys struct{ Stations, Files json.RawMessage }
	if !bytes.Contains(ticket, []byte(`"stations"`)) && !bytes.Contains(ticket, []byte(`"files"`)) {
		return nil, nil // a request is not parsed twice for nothing
	}
	_ = json.Unmarshal(ticket, &keys) // whoever takes the ticket says what is wrong with it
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

// Reports streams station reports, as List does.
func (c *Client) Reports(ctx context.Context, asked *request.StationRequest) (array.RecordReader, error) {
	return c.get(ctx, asked)
}

// Files streams a list of files or the content of one, as List does.
func (c *Client) Files(ctx context.Context, asked *request.FileRequest) (array.RecordReader, error) {
	return c.get(ctx, asked)
}
