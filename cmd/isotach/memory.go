package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"isotach/store"
)

// memoryFlags are those of serve that divide its memory.
type memoryFlags struct {
	QueryMemory string `default:"512MiB" placeholder:"SIZE" help:"The memory that large requests share. Past it they wait their turn, and one that needs over three quarters of it is refused."`
	CacheMemory string `default:"512MiB" placeholder:"SIZE" help:"The memory for all caches: of tiles, of the catalogue, and of weights."`
}

// memoryLimits is what memoryFlags come to.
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

// heap is what the heap may have to hold, and some room for garbage. Small calls and each core's scratch space are
// in neither budget.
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
