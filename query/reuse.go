package query

import (
	"context"
	"encoding/binary"
	"hash/maphash"
	"maps"
	"slices"
	"sync"

	"isotach/store"
)

// This file lets a request for a few points take over the plan of one that differed only in where
// they lie. Finding a point's fields in the catalogue takes longer than reading them.

// maxMovedPoints is where planning ceases to matter beside reading.
const maxMovedPoints = 256

// idlePlans holds closed plans by the hash of their keys. A plan pins parts of the catalogue, so they
// wait in pools, which let go of what is not used.
type idlePlans [256]sync.Pool

// home is where a plan goes when it is closed.
type home struct {
	pool *sync.Pool // nil if it cannot be reused
	key  string
}

var reuseSeed = maphash.MakeSeed()

func (i *idlePlans) poolOf(key []byte) *sync.Pool {
	if len(key) == 0 {
		return nil
	}
	return &i[maphash.Bytes(reuseSeed, key)%uint64(len(i))]
}

// Close offers the plan to later requests, which makes small ones several times quicker. It may be left
// out. The plan must not be used afterwards, nor closed again.
func (p *Plan) Close() {
	if p.home.pool != nil && p.request != nil {
		p.request = nil
		p.home.pool.Put(p)
	}
}

// takeIdle returns a plan with that key, if it reads the snapshots that the request would.
func takeIdle(ctx context.Context, pool *sync.Pool, key []byte, st *store.Store, r *Request) *Plan {
	if pool == nil {
		return nil
	}
	p, _ := pool.Get().(*Plan)
	if p == nil || p.home.key != string(key) {
		return nil
	}
	for i, name := range r.Dataset {
		// This also checks the caller's rights. Planning afresh reports what is wrong.
		if snapshot, err := st.Snapshot(ctx, name, r.pinned(i)); err != nil || snapshot.Commit() != p.snapshots[i] {
			return nil
		}
	}
	return p
}

// pinned returns the commit at which the request reads the ith dataset that it mentions, or 0 for the newest.
func (r *Request) pinned(i int) int64 {
	if i < len(r.Snapshot) {
		return r.Snapshot[i]
	}
	return 0
}

func (p *Plan) moveTo(r *Request) error {
	p.request = r
	for _, producer := range p.producers {
		c := producer.(*cube)
		alike, err := c.space.(*pointSpace).moveTo(r.Points)
		if err != nil {
			return err
		}
		if c.view.visit = (store.Visit{}); !alike {
			c.lastJobs = nil // their layouts were chosen for other points
		}
	}
	if r.Shape == Values {
		return nil
	}
	return p.describe()
}

// appendReuseKey appends all of a request but its points, of which only the number counts. It appends
// nothing if the plan is not for reuse.
func (r *Request) appendReuseKey(key []byte) []byte {
	if r.Points == nil || len(r.Points.Lat) > maxMovedPoints || r.Points.Dataset() != "" ||
		r.Reduce != "" || r.Verify != nil || r.Part != nil {
		return key
	}
	number := func(n int) { key = binary.AppendUvarint(key, uint64(n)) }
	texts := func(list ...string) {
		number(len(list))
		for _, text := range list {
			number(len(text))
			key = append(key, text...)
		}
	}
	flag := func(set bool) {
		if key = append(key, 0); set {
			key[len(key)-1] = 1
		}
	}
	number(len(r.Points.Lat))
	texts(r.Dataset...)
	texts(r.Ensemble...)
	texts(r.AsOf, string(r.Period), r.Interpolation, r.Winds, r.Over, r.Timezone, string(r.Offset), string(r.Shape), r.Layout, r.Only)
	number(r.MinMembers)
	flag(r.Ensemble == nil)
	flag(r.Rolling)
	flag(r.packed)
	for _, s := range [...]*Selector{&r.Run, &r.Member, &r.Level, &r.Lead, &r.Time} {
		if number(int(s.form)); s.IsZero() {
			continue
		}
		texts(string(s.from), string(s.to))
		number(len(s.values))
		for _, value := range s.values {
			texts(string(value))
		}
	}
	number(len(r.Variables))
	for _, v := range r.Variables {
		texts(v.Name, v.Expression)
	}
	if len(r.Units) > 0 {
		for _, name := range slices.Sorted(maps.Keys(r.Units)) {
			texts(name, r.Units[name])
		}
	}
	return key
}
