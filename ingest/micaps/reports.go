package micaps

import (
	"errors"
	"io"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/ingest/micaps/diamond"
	"isotach/ingest/micaps/mdfs"
	"isotach/ingest/source"
	"isotach/internal/decimal"
	"isotach/station"
)

const (
	maxReportBytes = 256 << 20
	// RepeatMark sets apart stations that share an id in one file: the second 01009 is 01009#2.
	RepeatMark = "#"
)

// RecogniseReports reports whether a file is of MICAPS and no grid. ReadReports names the types that it cannot read.
func RecogniseReports(head []byte) bool {
	_, isText := diamond.TypeOf(head)
	return isText && !RecogniseTextGrid(head) || mdfs.Recognise(head) && !mdfs.IsGrid(head)
}

// ReadReports yields the one table of a station file.
func ReadReports(file source.File, r io.Reader) iter.Seq2[source.Reports, error] {
	return func(yield func(source.Reports, error) bool) {
		data, err := io.ReadAll(io.LimitReader(r, maxReportBytes+1))
		switch {
		case err != nil:
			yield(source.Reports{}, err)
		case len(data) > maxReportBytes:
			yield(source.Reports{}, fault.TooLarge.Errorf("a MICAPS station file may have up to %d MiB", maxReportBytes>>20))
		default:
			yield(DecodeReports(file, data))
		}
	}
}

// DecodeReports reads a station file that is in memory.
func DecodeReports(file source.File, data []byte) (source.Reports, error) {
	decode := textReports
	if mdfs.Recognise(data) {
		decode = binaryReports
	}
	reports, err := decode(file, data)
	if err == nil {
		reports.Table = tidy(reports.Table)
	}
	return reports, err
}

func newTable(ids []string, at field.Time, level float64) *station.Table {
	t := &station.Table{ID: ids, Time: slices.Repeat([]field.Time{at}, len(ids))}
	if level > 0 {
		t.Level = slices.Repeat([]float64{level}, len(ids))
	}
	return t
}

func binaryReports(file source.File, data []byte) (source.Reports, error) {
	s, err := mdfs.ReadStations(data)
	if err != nil {
		return source.Reports{}, err
	}
	at := field.TimeOf(s.Time)
	// A forecast for stations has its run in the header, and its lead in the name alone.
	if name := readName(file.Name); name.clock.Format("06010215") == s.Time.Format("06010215") {
		at = at.Add(name.lead)
	}
	t := newTable(s.IDs, at, decimal.Widen(s.Level))
	for i := range s.IDs {
		t.Lat, t.Lon = append(t.Lat, decimal.Widen(s.Lats[i])), append(t.Lon, decimal.Widen(s.Lons[i]))
	}
	for _, e := range s.Elements {
		column := station.Column{Element: elementByID(e.ID), Numbers: e.Numbers, Texts: e.Texts}
		column.Text = e.Type == mdfs.Text
		for i, value := range e.Numbers {
			if diamond.IsMissing(value) {
				e.Numbers[i] = math.NaN()
			} else if e.Type == mdfs.Float32 && !math.IsNaN(value) {
				e.Numbers[i] = decimal.Widen(float32(value))
			}
		}
		t.Columns = append(t.Columns, column)
	}
	return source.Reports{Table: t, Used: file.Timezone.Agreeing(s.Time)}, nil
}

func textReports(file source.File, data []byte) (source.Reports, error) {
	s, err := diamond.ReadStations(data)
	if err != nil {
		return source.Reports{}, err
	}
	stated, timeErr := timing(file, s.Header, 0)
	names, level := surfaceColumns, s.Level
	switch s.Type {
	case diamond.UpperAir:
		names = upperAirColumns
	case diamond.General:
		names, level, err = generalColumns(file, s)
		if stated.used |= source.VariableFlag | source.UnitsFlag; s.Level <= 0 {
			stated.used |= source.LevelFlag
		}
	}
	if err := errors.Join(timeErr, err); err != nil {
		return source.Reports{}, err
	}
	t := newTable(s.IDs, stated.run.Add(stated.lead), level)
	t.Lat, t.Lon = s.Lats, s.Lons
	for i, numbers := range s.Columns {
		unit := file.Units
		if s.Type != diamond.General || i == 0 {
			_, unit = ElementID(names[i])
		} else if differenceName.MatchString(names[i]) {
			unit = units.Difference(unit)
		}
		t.Columns = append(t.Columns, station.Column{Element: station.Element{Name: names[i], Units: unit}, Numbers: numbers})
	}
	return source.Reports{Table: t, Used: stated.used}, nil
}

// generalColumns names the values of diamond 3. Its negative levels only say how to draw, and are not to be trusted.
func generalColumns(file source.File, s *diamond.Stations) (names []string, level float64, err error) {
	file.Dataset, _, _ = strings.Cut(file.Dataset, ".")
	at, err := locate(file, "", "")
	if err != nil {
		return nil, 0, err
	}
	name := strings.ToLower(at.name())
	names = []string{"altitude", name}
	for len(names) < len(s.Columns) {
		names = append(names, name+"_"+strconv.Itoa(len(names)))
	}
	stated, _ := at.level(file, s.Level)
	return names, stated.Value, nil
}

// tidy leaves out the reports that have no position or only repeat another, and tells apart the rest that share an id.
func tidy(t *station.Table) *station.Table {
	type use struct{ first, count int }
	uses, kept := make(map[string]use, t.Len()), make([]int, 0, t.Len())
	for row, id := range t.ID {
		u, isUsed := uses[id]
		switch {
		case math.IsNaN(t.Lat[row]+t.Lon[row]) || t.Lat[row] == mdfs.Missing || t.Lon[row] == mdfs.Missing:
			continue
		case !isUsed:
			u.first = row
		case isSameReport(t, u.first, row):
			continue
		default:
			t.ID[row] += RepeatMark + strconv.Itoa(u.count+1)
		}
		uses[id], kept = use{u.first, u.count + 1}, append(kept, row)
	}
	if len(kept) == t.Len() {
		return t
	}
	return t.Take(kept)
}

func isSameReport(t *station.Table, a, b int) bool {
	return t.Lat[a] == t.Lat[b] && t.Lon[a] == t.Lon[b] && !slices.ContainsFunc(t.Columns, func(c station.Column) bool {
		if c.Text {
			return c.Texts[a] != c.Texts[b]
		}
		return c.Numbers[a] != c.Numbers[b] && (c.Has(a) || c.Has(b))
	})
}
