// Package stationcsv is CSV of station reports, as a format of ingest.
package stationcsv

import (
	"io"
	"iter"

	"isotach/ingest/source"
	"isotach/query/places"
	"isotach/station"
)

// Recognise reports whether the start of a file has a header that names a latitude and a longitude.
func Recognise(head []byte) bool { return places.LooksLikeReports(head) }

// Read yields a file's reports, a few megabytes at a time.
func Read(file source.File, r io.Reader) iter.Seq2[*station.Table, error] {
	zone, err := file.Timezone.Location()
	if err != nil {
		return func(yield func(*station.Table, error) bool) { yield(nil, err) }
	}
	return places.ReadReports(r, places.ReportOptions{Time: file.Run, Zone: zone, Text: file.Text})
}
