package export

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"isotach/fault"
	"isotach/query"
	"isotach/store"
)

const (
	manifestName = "_isotach.json"
	successName  = "_SUCCESS"
	// manifestFormat goes up whenever the order of rows or the naming of files changes.
	manifestFormat = 1
	idBytes        = 6
)

// manifest is the first file of an export. It says which export the destination belongs to.
type manifest struct {
	Format int `json:"format"`
	// ID is random, and is in the name and the footer of every data file.
	ID          string   `json:"id"`
	PartitionBy []string `json:"partition_by"`
	Snapshot    []int64  `json:"snapshot"`
	// Fingerprint tells apart snapshots that have the same number in different stores.
	Fingerprint string          `json:"fingerprint"`
	Request     json.RawMessage `json:"request"`
}

func newManifest(request *query.Request, partitionBy []string) (*manifest, error) {
	plain := *request
	plain.Shape, plain.Layout, plain.Snapshot = "", "", nil
	text, err := json.Marshal(&plain)
	id := make([]byte, idBytes)
	_, _ = rand.Read(id) // it never fails
	return &manifest{Format: manifestFormat, ID: hex.EncodeToString(id), PartitionBy: append([]string{}, partitionBy...), Request: text}, err
}

// pin records the snapshot of a request that names one.
func (m *manifest) pin(ctx context.Context, st *store.Store, pinned *query.Request, plan *query.Plan) error {
	facts := []any{pinned.Snapshot, plan.Rows(), plan.Schema().Fingerprint()}
	for i, dataset := range pinned.Reads() {
		snapshot, err := st.Snapshot(ctx, dataset, pinned.Snapshot[i])
		if err != nil {
			return err
		}
		totals := snapshot.Totals()
		newest, err := snapshot.Runs(ctx, totals.LastRun, totals.LastRun)
		if err != nil {
			return err
		}
		facts = append(facts, totals.Runs, totals.Fields, totals.Bytes)
		for _, run := range newest {
			facts = append(facts, run.Arrived.UnixNano())
		}
	}
	digest := sha256.Sum256(fmt.Appendln(nil, facts...))
	m.Snapshot, m.Fingerprint = pinned.Snapshot, hex.EncodeToString(digest[:16])
	return nil
}

// differsFrom says what another manifest has that makes it a different export, if anything.
func (m *manifest) differsFrom(other *manifest) string {
	var request bytes.Buffer
	switch {
	case other.Format != m.Format:
		return fmt.Sprintf("the format %d of another version of Isotach", other.Format)
	case json.Compact(&request, other.Request) != nil || !bytes.Equal(request.Bytes(), m.Request):
		return "another request"
	case !slices.Equal(other.PartitionBy, m.PartitionBy):
		return "other partitions"
	}
	return ""
}

func (m *manifest) write(ctx context.Context, to Destination) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if err := to.Create(ctx, manifestName, bytes.NewReader(append(text, '\n'))); err != nil {
		return raced(to, err)
	}
	return to.Sync(ctx, "")
}

// raced explains a name that was taken between the survey of a destination and the writing of a file.
func raced(to Destination, err error) error {
	if fault.KindOf(err) != fault.Conflict {
		return err
	}
	return fault.Conflict.Keyf("to", "something else is writing to %s; once it has stopped, run this export again (%w)", to, err)
}

// readManifest returns nil if there is none.
func readManifest(ctx context.Context, to Destination) (*manifest, error) {
	text, err := to.Read(ctx, manifestName, 0, math.MaxInt32)
	if fault.KindOf(err) == fault.NotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var m manifest
	err = json.Unmarshal(text, &m)
	if id, idErr := hex.DecodeString(m.ID); cmp.Or(err, idErr) != nil || len(id) != idBytes {
		return nil, taken(to, "has a file %s that is not an export's", manifestName)
	}
	return &m, nil
}
