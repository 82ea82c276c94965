package web

import (
	"bytes"
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/export/parquetfile"
	"isotach/internal/admission"
)

const (
	rowGroupRows  = 1 << 20
	rowGroupBytes = 32 << 20
)

// parquetEncoder writes one file, a row group at a time.
type parquetEncoder struct {
	ctx context.Context
	// hold reserves memory for the largest row group so far and its encoding, until the call ends.
	hold       *admission.Hold
	groupBytes int64

	w      io.Writer
	schema *parquetfile.Schema
	rows   *parquetfile.Rows
	groups []*parquetfile.RowGroup
	buffer bytes.Buffer
}

func (e *parquetEncoder) Write(batch arrow.RecordBatch) error {
	e.rows.Append(batch.Columns(), 0, int(batch.NumRows()))
	bytes := int64(e.rows.Memory())
	if err := e.hold.Add(e.ctx, max(0, bytes*3/2-e.hold.Bytes())); err != nil || e.rows.Len() < rowGroupRows && bytes < e.groupBytes {
		return err
	}
	return e.flush()
}

func (e *parquetEncoder) flush() error {
	if e.rows.Len() == 0 {
		return nil
	}
	group, err := e.rows.Encode(&e.buffer)
	if err != nil {
		return err
	}
	e.groups, e.rows = append(e.groups, group), e.schema.NewRows()
	_, err = e.buffer.WriteTo(e.w)
	return err
}

func (e *parquetEncoder) Close() error {
	if err := e.flush(); err != nil {
		return err
	}
	footer, err := e.schema.Footer(e.groups, nil)
	if err == nil {
		_, err = e.w.Write(footer)
	}
	return err
}
