package store

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/zeebo/xxh3"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/store/internal/catalog"
	"isotach/tiling"
)

// Piece is one process's or one task's part of a write. It is safe for concurrent use.
type Piece struct {
	write  *Write
	name   string
	packer *packer
	// adding is held shared by Add, so that Close and Discard wait for it.
	adding sync.RWMutex

	mutex sync.Mutex
	// over is set once the piece is closed, is discarded, or has lost tiles.
	over     error
	closed   bool
	manifest manifest
	known    *variableTable // the dataset's variables and this piece's
	sources  map[field.Variable]source
	grids    map[grid.ID]int
	// seen has each field, and the first field of each variable and run, by fingerprint.
	seen      map[xxh3.Uint128]position
	held      catalog.Finder[entry]
	inspector inspector
}

// source links a variable as the writer describes it, by its index in the manifest, to the dataset's
// variable that it belongs to.
type source struct {
	index int
	*variable
}

const maxPieceName = 256

// Piece starts a piece. Of the pieces of one name, only the one that is closed last counts, so a task that
// is retried may simply start its piece again.
func (w *Write) Piece(name string) *Piece {
	p := &Piece{
		write: w, name: name, packer: w.newPacker(),
		sources: map[field.Variable]source{}, grids: map[grid.ID]int{}, seen: map[xxh3.Uint128]position{},
	}
	if len(name) > maxPieceName {
		p.over = fault.TooLarge.Errorf("the name of a piece may take %d bytes, but %.40q... takes %d", maxPieceName, name, len(name))
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.unclosed[p] = struct{}{}
	return p
}

// Add stages a field, and keeps no reference to e. After an error of kind Invalid, TooLarge or Conflict the
// piece is as it was; after one of the driver, it cannot be closed.
func (p *Piece) Add(ctx context.Context, h field.Header, g *grid.Grid, e *tiling.Encoded) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	h.Variable = h.Variable.Complete()
	if err := checkField(h, g, e); err != nil {
		return err
	}
	h.Level.Value, h.Level.To = positiveZero(h.Level.Value), positiveZero(h.Level.To)
	p.adding.RLock()
	defer p.adding.RUnlock()
	if err := p.write.keepAlive(ctx); err != nil {
		return err
	}
	var room slot
	err := p.against(ctx, func(now *Snapshot) (err error) {
		room, err = p.enter(ctx, now, h, g, e)
		return err
	})
	if err != nil || room.IsZero() {
		return err
	}
	return p.fill(ctx, room, e.Tiles)
}

// fill stores tiles that the manifest lists already.
func (p *Piece) fill(ctx context.Context, room slot, tiles [][]byte) error {
	if err := room.putAll(ctx, tiles); err != nil {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.over = err
		return err
	}
	p.packer.release(ctx, room)
	return nil
}

func positiveZero(f float64) float64 {
	if f == 0 {
		return 0
	}
	return f
}

// against calls work with the dataset's newest snapshot, holding p.mutex. It tries again if that snapshot is swept meanwhile.
func (p *Piece) against(ctx context.Context, work func(now *Snapshot) error) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for p.over == nil {
		seen, err := p.write.current(ctx)
		if err != nil {
			return err
		}
		// The head may be a cached one, whose catalogue a purge has taken since.
		if err = work(seen.snapshot); !p.write.overtaken(ctx, seen.head, err) {
			return err
		}
		p.write.refresh()
	}
	return p.over
}

// enter lists a field in the manifest, and returns room for its tiles if they are needed.
func (p *Piece) enter(ctx context.Context, now *Snapshot, h field.Header, g *grid.Grid, e *tiling.Encoded) (room slot, err error) {
	a := arrival{name: h.Variable.FullName(), key: h.Key, grid: g, digest: e.Digest, origin: h.Origin, alongGrid: h.AlongGrid}
	if err := cmp.Or(p.admit(now, Grids), checkLead(a, p.write.options.Analysis || now.Analysis())); err != nil {
		return room, err
	}
	from, err := p.source(now, h.Variable)
	if err != nil {
		return room, fmt.Errorf("%s: %w", a, err)
	}
	a.name, a.units = from.FullName(), from.ownUnits(h.Variable)
	ownKey, runKey := fingerprint(from.id, h.Key), fingerprint(from.id, catalog.StartOf(h.Run))
	runKnown, err := p.compare(runKey, from.variable, a.fits)
	if err != nil {
		return room, err
	}
	if repeated, err := p.compare(ownKey, from.variable, a.repeats); repeated {
		if err == nil {
			p.manifest.repeats++
		}
		return room, err
	}
	p.held.Tree = *now.fieldTree(now.variables.byName[a.name])
	old, same, err := judge(ctx, a, &p.held, p.write.options.Replace)
	if err == nil && same {
		same, err = p.mayKeep(ctx, old)
	}
	if err != nil {
		return room, err
	}

	s := &staged{variable: from.index, grid: p.gridIndex(g), key: h.Key, ensembleSize: h.EnsembleSize, alongGrid: h.AlongGrid, hybrid: h.Hybrid, origin: h.Origin}
	s.coding, s.digest, s.available = e.Coding, e.Digest, catalog.MomentOf(h.Published.UTC())
	if !same && len(e.Tiles) > 0 {
		for _, tile := range e.Tiles {
			s.bytes += int64(len(tile))
		}
		if room, p.over = p.packer.reserve(ctx, h.Run, len(e.Tiles), s.bytes); p.over != nil {
			return room, p.over
		}
		s.tiles = room.Blob
	}
	if p.seen[ownKey], p.over = p.manifest.add(s); !runKnown {
		p.seen[runKey] = p.seen[ownKey]
	}
	return room, p.over
}

// compare checks an arrival against the piece's field under a fingerprint, if there is one.
func (p *Piece) compare(key xxh3.Uint128, of *variable, check func(arrival) error) (found bool, err error) {
	at, found := p.seen[key]
	if !found {
		return false, nil
	}
	other, _, err := p.manifest.read(at)
	if err != nil {
		return true, err
	}
	return true, check(p.manifest.arrival(of, other))
}

// fingerprint stands for a field's identity in a quarter of the memory.
func fingerprint(id variableID, k field.Key) xxh3.Uint128 {
	var form [64]byte
	for i, word := range [...]uint64{
		uint64(id), uint64(k.Run), uint64(k.Lead), uint64(k.Period), uint64(k.Member),
		math.Float64bits(k.Level.Value), math.Float64bits(k.Level.To),
	} {
		binary.LittleEndian.PutUint64(form[8*i:], word)
	}
	if k.Level.Layer {
		form[63] = 1
	}
	return xxh3.Hash128(form[:])
}

func (p *Piece) source(now *Snapshot, v field.Variable) (source, error) {
	if from, ok := p.sources[v]; ok {
		return from, nil
	}
	if err := checkVariable(v); err != nil && p.manifest.kind == Grids {
		return source{}, err
	}
	if p.known == nil {
		p.known = new(now.variables.clone())
	}
	resolved, err := p.known.resolve(v, p.write.options.Replace)
	if err != nil {
		return source{}, err
	}
	p.sources[v] = source{len(p.manifest.variables), resolved}
	p.manifest.variables = append(p.manifest.variables, v)
	return p.sources[v], nil
}

func (p *Piece) gridIndex(g *grid.Grid) int {
	index, ok := p.grids[g.ID()]
	if !ok {
		index = len(p.manifest.grids)
		p.grids[g.ID()], p.manifest.grids = index, append(p.manifest.grids, g)
	}
	return index
}

// Close makes the piece durable and part of the write. If it fails, start the piece again or abort.
func (p *Piece) Close(ctx context.Context) error {
	p.adding.Lock()
	defer p.adding.Unlock()
	if p.closed {
		return nil
	}
	defer p.end("closed")
	out := p.write.newDocumentWriter()
	closing, err := p.flush(ctx, out)
	if err != nil {
		p.over = err
		return out.discard(ctx, errors.Join(err, p.packer.discard(ctx)))
	}
	// From here on a commit may refer to the objects, so it is for the write to delete them.
	p.packer.objects = nil
	_, err = updateRecord(ctx, p.write.store.driver, piecesTable(p.write.ID()), p.name, func(attempts *[]attempt) error {
		*attempts = append(*attempts, closing)
		return nil
	})
	if err == nil {
		// A commit that started meanwhile may have missed the piece.
		err = p.write.takesPieces(ctx)
	}
	p.over, p.closed = err, err == nil
	return err
}

func (p *Piece) flush(ctx context.Context, out *documentWriter) (closing attempt, err error) {
	if p.over != nil {
		return closing, p.over
	}
	if closing.Manifest, err = p.manifest.write(ctx, out); err != nil {
		return closing, err
	}
	if closing.Objects, err = p.packer.close(ctx); err != nil {
		return closing, err
	}
	if err := p.write.keepAlive(ctx); err != nil {
		return closing, err
	}
	return closing, p.write.takesPieces(ctx)
}

func (w *Write) takesPieces(ctx context.Context) error {
	l, err := w.readLease(ctx)
	if err == nil && l.Committers > 0 {
		return fault.Conflict.Errorf("write %s to dataset %q is being committed, and takes no more pieces", w.ID(), w.name)
	}
	return err
}

// Discard frees the space of a piece that will not be closed. It does nothing to one that was.
func (p *Piece) Discard(ctx context.Context) error {
	p.adding.Lock()
	defer p.adding.Unlock()
	defer p.end("discarded")
	return p.packer.discard(ctx)
}

func (p *Piece) end(how string) {
	if p.over == nil {
		p.over = fault.Invalid.Errorf("piece %q of write %s has been %s", p.name, p.write.ID(), how)
	}
	p.manifest, p.seen = manifest{}, nil
	p.write.mutex.Lock()
	defer p.write.mutex.Unlock()
	delete(p.write.unclosed, p)
}
