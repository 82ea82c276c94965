package micaps

import (
	"cmp"
	"context"
	"io"
	"math"
	"path"
	"strconv"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/ingest/micaps/mdfs"
	"isotach/internal/memo"
	"isotach/query"
	"isotach/query/request"
)

// regular is the evenly spaced grid on which a stored one is served.
type regular struct {
	lons, lats mdfs.Axis
	// target is nil if that is the stored grid itself.
	target *request.Target
}

// regularOf returns the evenly spaced grid on which g is served. If g is not rectilinear, it plans a read of the example
// file, to learn which target grid the engine chooses.
func (v *View) regularOf(ctx context.Context, g *grid.Grid, example *gridFile) (*regular, error) {
	if r, ok := memo.Get[*regular](v.store.Memo(), regularGridKey(g.ID())); ok {
		return r, nil
	}
	r, lats, lons := &regular{}, g.Lats(), g.Lons()
	if !g.IsRectilinear() {
		r.target = request.Regular()
		plan, err := v.engine.Plan(ctx, example.request(example.members[0], r.target))
		if err != nil {
			return nil, err
		}
		lats, lons = plan.Labels().Lats, plan.Labels().Lons
	} else if !isEven(lats) || !isEven(lons) {
		r.target = &request.Target{Lat: request.TargetAxis{Values: evened(lats)}, Lon: request.TargetAxis{Values: evened(lons)}}
	}
	r.lats, r.lons = axisOf(lats), axisOf(lons)
	v.store.Memo().Put(regularGridKey(g.ID()), r, 8*(len(lats)+len(lons)))
	return r, nil
}

func meanStep(axis []float64) float64 {
	return (axis[len(axis)-1] - axis[0]) / float64(max(1, len(axis)-1))
}

func evened(axis []float64) []float64 {
	even := make([]float64, len(axis))
	for i := range even {
		even[i] = axis[0] + float64(meanStep(axis)*float64(i))
	}
	return even
}

// isEven allows for coordinates that were rounded to a thousandth of a degree, as in GRIB 1.
func isEven(axis []float64) bool {
	tolerance := min(1e-3, math.Abs(meanStep(axis))/20)
	for i, even := range evened(axis) {
		if math.Abs(even-axis[i]) > tolerance {
			return false
		}
	}
	return true
}

func axisOf(axis []float64) mdfs.Axis {
	return mdfs.Axis{Start: float32(axis[0]), End: float32(axis[len(axis)-1]), Step: float32(meanStep(axis)), Count: int32(len(axis))}
}

// gridFile is an mdfs file that is yet to be made.
type gridFile struct {
	*fields
	// key has no member.
	key     field.Key
	members []field.Member
	regular *regular
}

func (g *gridFile) header(place int) *mdfs.Grid {
	h := &mdfs.Grid{
		IsVector: len(g.inputs) == 2, Model: g.snapshot.Name(), Element: path.Base(g.folder), Description: g.description,
		Level: float32(cmp.Or(g.key.Level.Value, g.surfaceLevel)), Run: g.key.Run.UTC(), LeadHours: int(g.key.Lead / field.Hour),
		Lons: g.regular.lons, Lats: g.regular.lats,
	}
	if len(g.members) > 1 || g.members[0] != field.NoMember {
		h.Member, h.Members = place, len(g.members)
	}
	return h
}

func (g *gridFile) size() int64 { return int64(len(g.members)) * int64(g.header(0).RecordBytes()) }

func (g *gridFile) request(member field.Member, target *request.Target) *query.Request {
	r := &query.Request{
		Dataset: []string{g.snapshot.Name()}, Snapshot: request.Commits(g.snapshot.Commit()),
		Run: request.One(g.key.Run.String()), Grid: target, Shape: request.Values,
	}
	for i, input := range g.inputs {
		r.Variables = append(r.Variables, request.Variable{Name: "input" + strconv.Itoa(i), Expression: input.FullName()})
	}
	if !g.snapshot.Analysis() {
		r.Lead = request.One(g.key.Lead.String())
	}
	if !g.inputs[0].SingleLevel {
		r.Level = request.One(g.key.Level.String())
	}
	if member != field.NoMember {
		r.Member = request.One(strconv.Itoa(int(member)))
	}
	if g.period != 0 && g.key.Period != 0 {
		r.Period = request.Text(g.key.Period.String())
	}
	return r
}

// appendRecord reads one member.
func (g *gridFile) appendRecord(ctx context.Context, dst []byte, place int) ([]byte, error) {
	plan, err := g.view.engine.Plan(ctx, g.request(g.members[place], g.regular.target))
	if err != nil {
		return nil, err
	}
	h := g.header(place)
	if plan.Rows() != int64(h.PlaneBytes()/4) {
		return nil, fault.Unsupported.Errorf("%s of %s has %d values, which is not one field of %d x %d", g.folder, g.key, plan.Rows(), h.Lons.Count, h.Lats.Count)
	}
	planes, err := plan.Gather(ctx)
	if err != nil {
		return nil, err
	}
	if h.IsVector && !g.isPolar {
		toPolar(planes[0], planes[1])
	}
	if g.factor != 1 || g.offset != 0 {
		for i, value := range planes[0] {
			planes[0][i] = float32(float64(float64(value)*g.factor) + g.offset)
		}
	}
	if !h.IsVector {
		h.Contours = contours(planes[0])
	}
	dst = h.AppendHeader(dst)
	for _, values := range planes {
		dst = mdfs.AppendValues(dst, values)
	}
	return dst, nil
}

// toPolar turns u into speed, and v into degrees anticlockwise from east.
func toPolar(us, vs []float32) {
	for i := range us {
		u, v := float64(us[i]), float64(vs[i])
		angle := math.Atan2(v, u) * (180 / math.Pi)
		if angle < 0 {
			angle += 360
		}
		us[i], vs[i] = float32(math.Sqrt(u*u+v*v)), float32(angle)
	}
}

// contours tells the desktop program to draw ten to twenty-five lines at round values.
func contours(values []float32) [3]float32 {
	least, greatest := float32(math.MaxFloat32), float32(-math.MaxFloat32)
	for _, value := range values {
		if value < least {
			least = value
		}
		if value > greatest {
			greatest = value
		}
	}
	width := float64(greatest) - float64(least)
	if width <= 0 || math.IsInf(width, 0) {
		return [3]float32{}
	}
	interval := math.Pow(10, math.Floor(math.Log10(width/10)))
	for _, factor := range []float64{2, 2, 2.5} {
		if width/interval > 25 {
			interval *= factor
		}
	}
	return [3]float32{float32(math.Floor(float64(least)/interval) * interval), float32(math.Ceil(float64(greatest)/interval) * interval), float32(interval)}
}

// open makes the first member at once, so that most failures come before an answer has begun.
func (g *gridFile) open(ctx context.Context) (int64, io.Reader, error) {
	r := &gridReader{ctx: ctx, file: g}
	return g.size(), r, r.fill()
}

// gridReader holds one member at a time.
type gridReader struct {
	ctx    context.Context
	file   *gridFile
	next   int
	record []byte
	at     int
}

func (r *gridReader) fill() (err error) {
	if r.next == len(r.file.members) {
		return io.EOF
	}
	r.at = 0
	if r.record, err = r.file.appendRecord(r.ctx, r.record[:0], r.next); err == nil {
		r.next++
	}
	return err
}

func (r *gridReader) Read(into []byte) (int, error) {
	if r.at == len(r.record) {
		if err := r.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(into, r.record[r.at:])
	r.at += n
	return n, nil
}
