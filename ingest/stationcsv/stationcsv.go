// Package stationcsv is CSV of station reports, as a format of ingest.
package stationcsv

import (
	"io"
	"iter"
	"slices"
	"strconv"

	"isotach/ingest/source"
	"isotach/query/places"
)

// Recognise reports whether the start of a file has a header that names a latitude and a longitude.
func Recognise(head []byte) bool { return places.LooksLikeReports(head) }

// Read yields a file's reports, a few megabytes at a time.
func Read(file source.File, r io.Reader) iter.Seq2[source.Reports, error] {
	return func(yield func(source.Reports, error) bool) {
		zone, err := file.Timezone.Location()
		if err != nil {
			yield(source.Reports{}, err)
			return
		}
		// Ingest masks numeric codes in the columns of numbers later. The reader needs them as text for text columns and
		// levels.
		marks := slices.Clone(file.MissingMarks)
		for _, code := range file.Missing {
			marks = append(marks, strconv.FormatFloat(code, 'f', -1, 64))
		}
		for read, err := range places.ReadReports(r, places.ReportOptions{Time: file.Run, Zone: zone, Text: file.Text, Missing: marks}) {
			if !yield(describe(read), err) {
				return
			}
		}
	}
}

func describe(read *places.Reports) source.Reports {
	if read == nil {
		return source.Reports{}
	}
	reports := source.Reports{Table: read.Table, Notes: read.Notes, Used: source.TextFlag | source.MissingFlag}
	if !read.HasOwnTimes {
		reports.Used |= source.RunFlag
	}
	if read.IsInZone {
		reports.Used |= source.TimezoneFlag
	}
	return reports
}
