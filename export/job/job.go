// Package job describes an export and its progress, for clients that do not run one themselves.
package job

import (
	"isotach/fault"
	"isotach/query/request"
)

// Options say how the rows are spread over files. The zero value is right for most uses.
type Options struct {
	// PartitionBy lists the keys of Hive partitions, outermost first.
	PartitionBy []string `json:"partition_by,omitempty"`
	// FileSize is the size that files stay below, such as "256MB" or "1GiB".
	FileSize request.Text `json:"file_size,omitempty"`
}

// Progress says how far an export is.
type Progress struct {
	// Snapshot has the commit of each dataset that is read, as in a request's key "snapshot".
	Snapshot []int64 `json:"snapshot"`
	// RowsRead counts up to RowsExpected, or less if fields are absent.
	RowsRead     int64 `json:"rows_read"`
	RowsExpected int64 `json:"rows_expected"`
	// Rows, Files and Bytes count the finished files, those of earlier attempts included.
	Rows  int64 `json:"rows"`
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`
	// RowsKept is how many of Rows earlier attempts wrote.
	RowsKept int64 `json:"rows_kept"`
}

// State is the stage that a job is at.
type State string

// The states of a job.
const (
	Queued   State = "queued"
	Running  State = "running"
	Done     State = "done"
	Failed   State = "failed"
	Canceled State = "canceled"
)

// Status describes a job.
type Status struct {
	Job   string `json:"job"`
	To    string `json:"to"`
	State State  `json:"state"`
	Progress
	// Error and ErrorKind are set if the job failed or was cancelled.
	Error     string     `json:"error,omitempty"`
	ErrorKind fault.Kind `json:"error_kind,omitempty"`
}

// Ended reports whether the job will do nothing more.
func (s Status) Ended() bool { return s.State != Queued && s.State != Running }

// Err is the reason that the job failed or was cancelled, if it was.
func (s Status) Err() error {
	if s.Error == "" {
		return nil
	}
	return s.ErrorKind.Errorf("%s", s.Error)
}
