package query

import (
	"context"
	"runtime"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/admission"
)

// This file estimates the memory that a request takes, for the gateway's budget. Each estimate is charged before the
// memory is allocated.

// What the parts of a plan take, in bytes.
const (
	// bytesOfPoint is its stencil, the runs that fetch its cells, and its place in the order, on one grid.
	bytesOfPoint = 120
	// An area has a span in each row that it crosses. A cell has an overlap, a weight and a copy for vectors.
	bytesOfArea, bytesOfSpan, bytesOfCoveredCell = 256, 160, 12
	// bytesOfTick is a tick and its moment. Each column adds a period.
	bytesOfTick, bytesOfPeriod = 80, 10
	// bytesOfObservation is its row and its entries in the indexes. Each column adds a value.
	bytesOfObservation = 96
	// bytesOfLabel is a coordinate of an array: as a value, as JSON, and in the schema.
	bytesOfLabel = 48
	// bytesOfSlot is what a job notes of one field to read.
	bytesOfSlot = 48
)

const (
	// usualScratchBytes is the working space that any worker may have, which is not counted.
	usualScratchBytes = 4 << 20
	// maxPassTileBytes bounds the map tiles that a worker holds.
	maxPassTileBytes = 16 << 20
)

// slabTarget is the most that a slab takes if it can be cut smaller. Larger ones would run one request at a time.
func slabTarget(ctx context.Context) int64 { return admission.Of(ctx).Limit() / 8 }

// slabCost says what memory a slab of a cube takes.
type slabCost struct {
	// Each plane takes perPlane, and each of its values perValue. So does a worker's scratch, with its own two.
	perPlane, perValue               int64
	scratchPerPlane, scratchPerValue int64
	// A worker sums up to totalsSlots of the slots in each place at once.
	slots, totalsSlots int64
}

// costOfSlabs is for slabs in which each plane takes width planes of memory.
func (c *cube) costOfSlabs(on *reach, width int) slabCost {
	const valueBytes, sumsBytes = int64(arrow.Float32SizeBytes), 16
	members := int64(max(1, len(c.pooled)))
	cost := slabCost{perValue: int64(width) * valueBytes, slots: members * int64(c.calendar.widest())}
	for _, column := range c.columns {
		cost.perPlane += cost.slots * int64(len(column.inputs)) * bytesOfSlot
	}
	state := (members + int64(len(c.statistics))) * valueBytes
	if c.calendar.over != nil {
		state += members * sumsBytes
	}
	if c.reduce != "" {
		cost.perValue += cost.slots * int64(len(c.columns)) * valueBytes
		cost.scratchPerValue, cost.totalsSlots = state, int64(reducedPassSlots(on))
	} else if c.pooled != nil || c.calendar.over != nil {
		cost.scratchPerPlane = state * int64(on.widest)
	}
	return cost
}

// of returns the memory of a slab, and how many workers that has scratch for.
func (c *slabCost) of(planes, places int, target int64) (bytes int64, workers int) {
	p, values := int64(planes), int64(planes)*int64(places)
	if bytes = values * c.perValue; bytes > admission.Small || p*c.perPlane > usualScratchBytes {
		bytes += p * c.perPlane
	}
	scratch := p*c.scratchPerPlane + values*c.scratchPerValue + min(p*c.slots, c.totalsSlots)*int64(places)*int64(unsafe.Sizeof(total{}))
	if workers = runtime.GOMAXPROCS(0); scratch <= usualScratchBytes {
		return bytes, workers
	}
	workers = int(max(1, min(int64(workers), (target-bytes)/scratch)))
	return bytes + int64(workers)*scratch, workers
}

// labels counts the coordinates in the axes of an array.
func (o *outline) labels() int {
	const perMoment = 3 // run, lead and valid time; a period may come on top
	g := o.geography
	count := o.calendar.outer*o.calendar.inner*perMoment + len(g.lats) + len(g.lons)
	if g.dimension != "" {
		count += g.size
	}
	return count
}

// makePasses cuts the job into passes. The map tile of a field is much larger than the few cells that points take
// of it, so it cuts again if a pass would hold too many.
func (j *job) makePasses(ctx context.Context) error {
	if err := j.cutPasses(ctx, maxPassFields); err != nil {
		return err
	}
	fields := maxPassFields
	for i := range j.passes {
		if count, bytes := j.passes[i].mapTiles(); bytes > maxPassTileBytes {
			fields = min(fields, int(max(1, count*maxPassTileBytes/bytes)))
		}
	}
	if fields == maxPassFields {
		return nil
	}
	j.passes = nil
	return j.cutPasses(ctx, fields)
}

// mapTiles returns the number and about the size of the map tiles that a worker holds during the pass.
func (p *pass) mapTiles() (count, bytes int64) {
	for i := range p.feeds {
		f := &p.feeds[i]
		var whole int64
		for _, row := range f.fromMap {
			whole += f.fields[row].MapBytes
		}
		count, bytes = count+int64(len(f.fromMap)), bytes+whole/int64(f.sampling.reach().layout.Tiles())
	}
	return count, bytes
}
