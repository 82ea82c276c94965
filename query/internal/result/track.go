package result

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/field"
	"isotach/internal/buffer"
	"isotach/internal/small"
	"isotach/query/internal/timeline"
	"isotach/query/request"
)

// This file labels the rows of a trajectory, each of which has its own time and perhaps its own level.

// addPerPlace adds a column whose values follow from the place alone.
func addPerPlace[T arrow.FixedWidthType](t *Table, name string, kind arrow.DataType, units string, of func(r *rows, place int) (T, bool)) {
	t.Add(name, kind, units, func(r *rows) arrow.ArrayData {
		var valid validity
		row := 0
		values := perPart(r, func(dst []T, part *planePart) {
			for i := range dst {
				var present bool
				if dst[i], present = of(r, part.places.From+i); !present {
					valid.clear(r.count, row, 1)
				}
				row++
			}
		})
		return buffer.NewData(kind, r.count, valid.nulls, valid.bitmap, values)
	})
}

func (t *Table) addTrack(outlines []*Outline) {
	track := outlines[0].Places.Track
	// As in any table, an analysis counts each time as a run.
	runOf := func(r *rows, place int) field.Time {
		if runs := r.Places.Track.Runs; runs != nil {
			return runs[place]
		}
		return track.Times[place]
	}
	addPerPlace(t, "run", timestampType, "", func(r *rows, place int) (arrow.Timestamp, bool) { return timestamp(runOf(r, place)), true })
	if track.Levels != nil {
		addPerPlace(t, "level", float64Type, track.LevelUnits, func(_ *rows, place int) (float64, bool) {
			return track.Levels[place], track.Levels[place] == track.Levels[place]
		})
	}
	addPerPlace(t, "lead_hours", float64Type, "h", func(r *rows, place int) (float64, bool) {
		return field.Seconds(track.Times[place] - runOf(r, place)).Hours(), true
	})
	addPerPlace(t, "valid_time", timestampType, "", func(_ *rows, place int) (arrow.Timestamp, bool) { return timestamp(track.Times[place]), true })
	names := periodNames(outlines, "period_hours")
	for i, name := range names {
		if name != "" && slices.Index(names, name) == i {
			addPerPlace(t, name, float64Type, "h", func(r *rows, place int) (float64, bool) {
				period := r.Columns[i].Periods[1+place]
				return period.Hours(), period != timeline.Absent
			})
		}
	}
}

func (o *Outline) addTrack(a *request.Axes, periods []string) {
	track, along := o.Places.Track, o.Places.Dimension
	addCoordinate(a, "valid_time", "time", "", track.Times, along)
	if track.Runs != nil {
		leads := make([]field.Seconds, len(track.Times))
		for i, run := range track.Runs {
			leads[i] = field.Seconds(track.Times[i] - run)
		}
		addCoordinate(a, "run", "time", "", track.Runs, along)
		addCoordinate(a, "lead", "duration", "", leads, along)
	}
	if track.Levels != nil {
		addCoordinate(a, "level", "float", track.LevelUnits, small.Collect(track.Levels, func(level float64) any { return orNull(level, level == level) }), along)
	}
	for i, name := range periods {
		if name != "" {
			addCoordinate(a, name, "duration", "", small.Collect(o.Columns[i].Periods[1:], func(period field.Seconds) any { return orNull(period, period != timeline.Absent) }), along)
		}
	}
}
