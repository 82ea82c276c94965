package export

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"isotach/export/parquetfile"
	"isotach/fault"
)

// limits bound what an export holds, whatever its size.
type limits struct {
	// A row group ends with the first plane that takes it to planeRows, or else at maxRows or maxBytes.
	planeRows, maxRows, maxBytes int
	// gathering is the memory for rows that wait in partitions, and encoding for those on their way out.
	gathering, encoding int
	// Unfinished files may have this many bytes on the local disk, and this many column chunks to remember.
	spooledBytes  int64
	spooledChunks int
}

var defaultLimits = limits{
	planeRows: 512 << 10, maxRows: 2 << 20, maxBytes: 24 << 20,
	gathering: 48 << 20, encoding: 48 << 20,
	spooledBytes: 8 << 30, spooledChunks: 128 << 10,
}

// partition is the rows and files of one folder.
type partition struct {
	folder string
	// Only the router uses these. skip counts the rows still to come that earlier attempts have written,
	// and rows is the row group being filled.
	skip   int64
	rows   *parquetfile.Rows
	memory int
	// Only the assembler uses this.
	files series
}

// router sorts rows into partitions and row groups, and has those encoded on all cores.
type router struct {
	*Export
	ctx   context.Context
	tasks *errgroup.Group
	out   chan<- *parcel
	room  *semaphore.Weighted

	maxRows    int
	partitions map[string]*partition
	gathering  []*partition // those that may have rows
	memory     int
	arrays     []arrow.Array
	// The folder of the current row, and the part of it that leading keys make, now and before.
	folder, lead, lastLead []byte
}

// parcel is a row group on its way to a file. A parcel whose to is nil tells the assembler to complete all open files.
type parcel struct {
	to      *partition
	encoded chan struct{} // closed once group and data are set
	group   *parquetfile.RowGroup
	data    *bytes.Buffer
}

var parcelBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// guarded turns a panic of work into an error, so that a defect does not end a whole gateway.
func guarded(work func() error) func() error {
	return func() (err error) {
		defer func() {
			if cause := recover(); cause != nil {
				err = fault.Internal.Errorf("the export failed: %v\n%s", cause, debug.Stack())
			}
		}()
		return work()
	}
}

func (e *Export) writeFiles(whole context.Context) error {
	tasks, ctx := errgroup.WithContext(whole)
	parcels := make(chan *parcel, min(runtime.GOMAXPROCS(0), 8))
	r := &router{
		Export: e, ctx: ctx, tasks: tasks, out: parcels, room: semaphore.NewWeighted(int64(e.limits.encoding)),
		partitions: map[string]*partition{},
		// Even if the values do not compress, a row group is at most half a file.
		maxRows: max(1, min(e.limits.maxRows, int(e.fileBytes)/(8*e.layout.values), e.limits.maxBytes/(4*e.layout.values))),
	}
	a := newAssembler(ctx, e, tasks)
	defer a.spool.close()
	tasks.Go(guarded(func() error {
		if err := e.plan.Stream(ctx, r.route); err != nil {
			return err
		}
		if err := r.completePartitions(); err != nil {
			return err
		}
		close(parcels)
		return nil
	}))
	tasks.Go(guarded(func() error { return a.run(parcels) }))
	if err := tasks.Wait(); err != nil {
		return err
	}
	return e.to.Sync(whole, append(slices.Collect(maps.Keys(r.partitions)), "")...)
}

func (r *router) route(batch arrow.RecordBatch) error {
	r.arrays = r.arrays[:0]
	for _, i := range r.layout.kept {
		r.arrays = append(r.arrays, batch.Column(i))
	}
	for from := 0; from < int(batch.NumRows()); {
		if r.lead = appendFolder(r.lead[:0], r.layout.leading, batch, from); !bytes.Equal(r.lead, r.lastLead) {
			if err := r.completePartitions(); err != nil {
				return err
			}
			r.lead, r.lastLead = r.lastLead, r.lead
		}
		r.folder = appendFolder(r.folder[:0], r.layout.keys, batch, from)
		p, to := r.partition(), from+r.layout.samePartition(batch, from)
		skipped := min(p.skip, int64(to-from))
		p.skip -= skipped
		if err := r.gather(p, from+int(skipped), to); err != nil {
			return err
		}
		from = to
	}
	r.read.Add(batch.NumRows())
	return r.makeRoom()
}

func (r *router) partition() *partition {
	p := r.partitions[string(r.folder)]
	if p == nil {
		p = &partition{folder: string(r.folder)}
		if before := r.found.partitions[p.folder]; before != nil {
			p.skip, p.files = before.rows, series{number: before.files, firstRow: before.rows}
		}
		r.partitions[p.folder] = p
	}
	return p
}

// gather adds rows of the batch to a partition. Where planes are large, each gets a row group of its
// own: a reader can then skip the others, and its dictionary holds only one field's values.
func (r *router) gather(p *partition, from, to int) error {
	for from < to {
		if p.rows == nil {
			p.rows, r.gathering = r.layout.schema.NewRows(), append(r.gathering, p)
		}
		n, planeEnds := min(to-from, r.maxRows-p.rows.Len()), false
		if short := min(r.limits.planeRows, r.maxRows/2+1) - p.rows.Len(); short > 0 {
			n = min(n, short)
		} else if same := p.rows.Repeats(r.arrays, r.layout.planes, from, from+n); same < n {
			n, planeEnds = same, true
		}
		p.rows.Append(r.arrays, from, from+n)
		memory := p.rows.Memory()
		from, r.memory, p.memory = from+n, r.memory+memory-p.memory, memory
		if planeEnds || p.rows.Len() == r.maxRows || p.memory > r.limits.maxBytes {
			if err := r.send(p); err != nil {
				return err
			}
		}
	}
	return nil
}

// makeRoom ends the largest row groups early if the partitions hold too much between them.
func (r *router) makeRoom() error {
	if r.memory <= r.limits.gathering {
		return nil
	}
	slices.SortStableFunc(r.gathering, func(a, b *partition) int { return cmp.Compare(b.memory, a.memory) })
	return r.sendUntil(r.limits.gathering / 2)
}

// sendUntil ends row groups, in the order of r.gathering, until they hold less than some memory.
func (r *router) sendUntil(memory int) error {
	for len(r.gathering) > 0 && r.memory >= memory {
		p := r.gathering[0]
		if r.gathering = r.gathering[1:]; p.rows == nil {
			continue
		}
		if err := r.send(p); err != nil {
			return err
		}
	}
	return nil
}

func (r *router) completePartitions() error {
	if err := r.sendUntil(0); err != nil {
		return err
	}
	return r.post(&parcel{})
}

func (r *router) send(p *partition) error {
	rows, weight := p.rows, int64(min(p.memory, r.limits.encoding))
	r.memory, p.rows, p.memory = r.memory-p.memory, nil, 0
	if err := r.room.Acquire(r.ctx, weight); err != nil {
		return err
	}
	next := &parcel{to: p, encoded: make(chan struct{})}
	r.tasks.Go(guarded(func() (err error) {
		defer r.room.Release(weight)
		next.data, _ = parcelBuffers.Get().(*bytes.Buffer)
		next.data.Reset()
		if next.group, err = rows.Encode(next.data); err == nil {
			close(next.encoded)
		}
		return err
	}))
	return r.post(next)
}

func (r *router) post(next *parcel) error {
	select {
	case r.out <- next:
		return nil
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}
