package flight

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/query/request"
)

// Reports streams station reports, as List does.
func (c *Client) Reports(ctx context.Context, asked *request.StationRequest) (array.RecordReader, error) {
	return c.get(ctx, asked)
}

// Files streams a list of files or the content of one, as List does.
func (c *Client) Files(ctx context.Context, asked *request.FileRequest) (array.RecordReader, error) {
	return c.get(ctx, asked)
}
