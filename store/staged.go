package store

import (
	"context"
	"math"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/station"
	"isotach/store/internal/catalog"
	"isotach/tiling"
)

// staged is a field in a piece.
type staged struct {
	variable, grid int // indexes into the manifest
	key            field.Key
	ensembleSize   int
	alongGrid      bool
	hybrid         *field.Hybrid
	// version has no tiles if the dataset was found to hold these values already.
	version
	origin string
}

func (s *staged) code(c *catalog.Coder) {
	catalog.Number(c, &s.variable)
	catalog.Number(c, &s.grid)
	c.Key(&s.key)
	catalog.Number(c, &s.ensembleSize)
	isHybrid := s.hybrid != nil
	if c.Flags(&s.alongGrid, &isHybrid); isHybrid {
		codeHybrid(c, &s.hybrid)
	}
	s.version.code(c)
	c.Text(&s.origin)
}

// manifest lists what a piece has staged. Its fields stay encoded, at about 100 bytes each, in pages that
// are stored as documents of their own.
type manifest struct {
	kind      Kind
	stations  station.Schema
	variables []field.Variable
	grids     []*grid.Grid
	// repeats counts fields that came a second time.
	repeats int
	pages   [][]byte
}

const pageBytes = 256 << 10

// position is where a manifest has a field.
type position struct{ page, offset int32 }

func (m *manifest) add(s *staged) (position, error) {
	if len(m.pages) == 0 || len(m.pages[len(m.pages)-1]) >= pageBytes {
		m.pages = append(m.pages, nil)
	}
	last := len(m.pages) - 1
	c := catalog.Coder{Data: m.pages[last]}
	if s.code(&c); c.Err != nil {
		return position{}, c.Err
	}
	at := position{int32(last), int32(len(m.pages[last]))}
	m.pages[last] = c.Data
	return at, nil
}

// read returns the field at a position, and the offset of the next one.
func (m *manifest) read(at position) (s *staged, end int32, err error) {
	c := catalog.Coder{Reading: true, Data: m.pages[at.page][at.offset:]}
	s = new(staged)
	s.code(&c)
	return s, int32(len(m.pages[at.page]) - len(c.Data)), c.Err
}

func (m *manifest) code(c *catalog.Coder) {
	c.Json(&m.variables)
	catalog.List(c, &m.grids, codeGrid)
	catalog.Number(c, &m.repeats)
	c.Json(&m.kind)
	c.Json(&m.stations)
}

// write stores the pages and then the rest, whose place it returns.
func (m *manifest) write(ctx context.Context, out *documentWriter) (Blob, error) {
	for i := range m.pages {
		if _, err := out.Write(ctx, catalog.StagedDocument, func(c *catalog.Coder) { c.Bytes(&m.pages[i]) }); err != nil {
			return Blob{}, err
		}
	}
	at, err := out.Write(ctx, catalog.ManifestDocument, m.code)
	if err != nil {
		return Blob{}, err
	}
	return at, out.close(ctx)
}

func (d dataset) readManifest(ctx context.Context, at Blob) (*manifest, error) {
	m := &manifest{pages: make([][]byte, at.First)}
	_, err := d.readDocument(ctx, at, catalog.ManifestDocument, m.code)
	for i := 0; err == nil && i < len(m.pages); i++ {
		_, err = d.readDocument(ctx, Blob{Object: at.Object, First: int64(i)}, catalog.StagedDocument, func(c *catalog.Coder) { c.Bytes(&m.pages[i]) })
	}
	return m, err
}

// attempt is one closing of a piece. A piece's record lists them, and the last one counts.
type attempt struct {
	Manifest Blob       `json:"manifest"`
	Objects  []ObjectID `json:"objects"`
}

// arrival describes a field that is being written, or one that it is compared with, for conflict checks and their messages.
type arrival struct {
	name      string // of the variable
	key       field.Key
	grid      *grid.Grid
	digest    [16]byte
	origin    string
	alongGrid bool
	units     string // if they are not the variable's
}

func (m *manifest) arrival(of *variable, s *staged) arrival {
	a := arrival{name: of.FullName(), key: s.key, digest: s.digest, origin: s.origin, alongGrid: s.alongGrid}
	if m.kind == Grids {
		a.grid, a.units = m.grids[s.grid], of.ownUnits(m.variables[s.variable])
	}
	return a
}

func (a arrival) String() string {
	text := a.name + " (" + a.key.String() + ")"
	if a.origin != "" {
		text += " from " + a.origin
	}
	return text
}

// fits refuses a field that cannot be in one holding with another of its variable and run.
func (a arrival) fits(other arrival) error {
	switch {
	case a.grid.ID() != other.grid.ID():
		return fault.Conflict.Errorf("%s is on the grid %s, but %s is on %s: a variable has one grid in a run, so put them in separate datasets",
			a, a.grid, other, other.grid)
	case a.alongGrid != other.alongGrid:
		return fault.Conflict.Errorf("of %s and %s, only one is relative to the grid rather than to east and north: put them in separate datasets", a, other)
	case (a.key.Member == field.NoMember) != (other.key.Member == field.NoMember):
		return fault.Conflict.Errorf("of %s and %s, only one is a member of an ensemble: put them in separate datasets, or give both a member number", a, other)
	}
	return nil
}

// repeats refuses a field that differs from another of its identity in the same write.
func (a arrival) repeats(other arrival) error {
	if a.digest != other.digest || a.units != other.units {
		return fault.Conflict.Errorf("%s has the identity of %s, but different values: put them in separate datasets, or leave one out", a, other)
	}
	return nil
}

// judge compares an arrival with what a dataset holds of its variable. It returns the entry of the same
// identity, if there is one, and whether that has the same values.
func judge(ctx context.Context, a arrival, held *catalog.Finder[entry], replace bool) (old *entry, same bool, err error) {
	if old, err = held.Find(ctx, a.key); err != nil {
		return nil, false, err
	}
	neighbour := old
	if old == nil {
		if neighbour, err = held.First(ctx, catalog.Span{From: a.key.Run, To: a.key.Run}); neighbour == nil {
			return nil, false, err
		}
	}
	g, err := datasetOf(&held.Tree).grid(ctx, neighbour.grid)
	if fault.KindOf(err) == fault.Corrupt && old != nil && old.digest == a.digest {
		g, err = a.grid, nil // equal values imply the same grid, which mends the damaged one
	}
	if err != nil {
		return nil, false, err
	}
	if err := a.fits(arrival{name: "the stored " + a.name, key: neighbour.key, grid: g, alongGrid: neighbour.alongGrid}); err != nil || old == nil {
		return nil, false, err
	}
	if same = old.digest == a.digest && old.units == a.units; !same && !replace {
		return nil, false, fault.Conflict.Errorf("%s is in dataset %q already, with different values: ask to replace it (--replace), or use another dataset", a, datasetOf(&held.Tree).name)
	}
	return old, same, nil
}

func checkLead(a arrival, analysis bool) error {
	if analysis && a.key.Lead != 0 {
		return fault.Invalid.Errorf("%s cannot go into an analysis, which takes only lead 0: put it in a forecast dataset", a)
	}
	return nil
}

// maxMember bounds member numbers and ensemble sizes.
const maxMember = 1 << 20

// checkField refuses what no dataset can hold.
func checkField(h field.Header, g *grid.Grid, e *tiling.Encoded) error {
	if g == nil || e == nil {
		return fault.Invalid.Errorf("%s lacks a grid or values", h)
	}
	tiles := tiling.NewMap(g.Rows(), g.Cols()).Tiles()
	if _, constant := e.Coding.Constant(); constant {
		tiles = 0
	}
	var flaw string
	switch depth := h.Level.Value + h.Level.To; {
	case h.Run == field.Timeless && (!h.Variable.Static || h.Step != field.Step{}):
		flaw = "only a static field may come without a run, and it has no lead or period"
	case h.Variable.Static && h.Variable.Statistic != field.Instant:
		flaw = "it is static, but covers a period"
	case !inCalendar(h.Run):
		flaw = "its run is outside the years 1 to 9999"
	case !inCalendar(h.Published):
		flaw = "its time of publication is outside the years 1 to 9999"
	case h.Lead < -field.MaxSeconds || h.Lead > field.MaxSeconds:
		flaw = "its lead is too long"
	case h.Period < 0 || h.Period > field.MaxSeconds:
		flaw = "its period is negative or too long"
	case h.Member < field.NoMember || h.Member > maxMember || h.EnsembleSize < 0 || h.EnsembleSize > maxMember:
		flaw = "its member or the size of its ensemble is negative or too large"
	case math.IsNaN(depth) || math.IsInf(depth, 0):
		flaw = "its level is not a finite number"
	case h.Hybrid != nil && (math.IsNaN(h.Hybrid.A+h.Hybrid.B) || math.IsInf(h.Hybrid.A+h.Hybrid.B, 0)):
		flaw = "the coefficients of its level are not finite numbers"
	case !h.Level.Layer && h.Level.To != 0:
		flaw = "its level has a second surface but is not a layer"
	case h.Variable.SingleLevel && h.Level != field.Level{}:
		flaw = "it has a level, but its variable has none"
	case len(e.Tiles) != tiles:
		flaw = "its values are not for the grid " + g.String()
	}
	for i := 0; flaw == "" && i < tiles; i++ {
		if tiling.Verify(e.Tiles[i]) != nil {
			flaw = "its values were damaged on the way"
		}
	}
	if flaw != "" {
		return fault.Invalid.Errorf("%s cannot be stored: %s", arrival{name: h.Variable.FullName(), key: h.Key, origin: h.Origin}, flaw)
	}
	return nil
}
