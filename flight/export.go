package flight

import (
	"context"
	"encoding/json"

	"isotach/export/job"
	"isotach/flight/internal/protocol"
	"isotach/query/request"
)

// StartExport has the gateway write a request's result as Parquet, below a destination that its operator
// allows. The job goes on without the client.
func (c *Client) StartExport(ctx context.Context, asked *request.Request, to string, options job.Options) (job.Status, error) {
	ticket, err := json.Marshal(asked)
	if err != nil {
		return job.Status{}, err
	}
	return callOnce[job.Status](ctx, c, "export", protocol.ExportCommand{Request: ticket, To: to, Options: options})
}

// ExportStatus describes a job. A job that has failed is no error of this call.
func (c *Client) ExportStatus(ctx context.Context, id string) (job.Status, error) {
	return call[job.Status](ctx, c, "export_status", protocol.JobCommand{Job: id})
}

// AwaitExport returns when a job has ended, with its error. Until then it calls report several times a second.
func (c *Client) AwaitExport(ctx context.Context, id string, report func(job.Status)) (job.Status, error) {
	for {
		status, err := call[job.Status](ctx, c, "export_status", protocol.StatusCommand{JobCommand: protocol.JobCommand{Job: id}, Wait: 0.25})
		if err != nil {
			return status, err
		} else if status.Ended() {
			return status, status.Err()
		}
		report(status)
	}
}

// CancelExport stops a job. Starting the same export again finishes it.
func (c *Client) CancelExport(ctx context.Context, id string) (job.Status, error) {
	return call[job.Status](ctx, c, "export_cancel", protocol.JobCommand{Job: id})
}
