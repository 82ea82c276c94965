package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"isotach/store"
)

// memoryFlags are those of serve that divide its memory.
type memoryFlags struct {
	QueryMemory string `default:"512MiB" placeholder:"SIZE" help:"The memory that large requests share. Past it they wait their turn, and one that needs over three quarters of it is refused."`
	CacheMemory string `default:"512MiB" placeholder:"SIZE" help:"The memory for all caches: of tiles, of the catalogue, and of weights."`
}

// memoryLimits is memoryFlags in bytes.
type memoryLimits struct{ queries, caches int64 }

// commandMemory is for the commands other than serve, which work on one request.
var commandMemory = memoryLimits{queries: 128 << 20, caches: 2 * store.DefaultCacheBytes}

func (f *memoryFlags) limits() (m memoryLimits, err error) {
	if m.queries, err = parseMemory("--query-memory", f.QueryMemory); err == nil {
		m.caches, err = parseMemory("--cache-memory", f.CacheMemory)
	}
	return m, err
}

func (m memoryLimits) storeOptions() store.Options { return store.Options{CacheBytes: m.caches / 2} }

// heap returns the soft limit for Go's heap: both budgets, an eighth more for garbage, and room for what neither budget
// counts, which is small calls and each core's scratch space.
func (m memoryLimits) heap() int64 {
	const smallCalls, scratchOfCore = 64 << 20, 16 << 20
	return (m.queries+m.caches)*9/8 + smallCalls + scratchOfCore*int64(runtime.GOMAXPROCS(0))
}

// limitHeap makes the collector work harder as the heap nears that size. Left alone, it grows to twice what is in use.
func (m memoryLimits) limitHeap() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(m.heap())
	}
}

// paceCollection lets a short command end without a collection: the first comes at 32 MiB. Later ones come when the heap
// has doubled, as is usual, or has grown by mostGarbage. A large heap is mostly tiles, which cost the collector little.
func paceCollection() {
	const mostGarbage, leastPercent = 256 << 20, 25
	if os.Getenv("GOGC") != "" {
		return
	}
	var afterCollection func(percent int)
	afterCollection = func(percent int) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		next := int(max(leastPercent, min(100, 100*mostGarbage/max(1, live[0].Value.Uint64()))))
		if next != percent {
			debug.SetGCPercent(next)
		}
		runtime.AddCleanup(new(*int), afterCollection, next)
	}
	debug.SetGCPercent(800)
	runtime.AddCleanup(new(*int), afterCollection, 800)
}
