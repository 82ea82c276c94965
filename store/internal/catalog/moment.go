package catalog

import (
	"time"

	"isotach/field"
)

// Moment is a time in microseconds since 1970.
type Moment int64

// MomentOf drops what is finer than a microsecond.
func MomentOf(t time.Time) Moment { return Moment(t.UnixMicro()) }

func (m Moment) Time() time.Time { return time.UnixMicro(int64(m)).UTC() }

// Since returns the whole seconds from an earlier moment.
func (m Moment) Since(earlier Moment) field.Seconds { return field.Seconds((m - earlier) / 1e6) }
