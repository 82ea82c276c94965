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
	"path"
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
	// maxQuotedRequest is the length up to which every footer repeats the request. A longer one has only a digest there.
	maxQuotedRequest = 1024
)

// manifest is the first file of an export. It says which export the destination belongs to. The file is emptied at
// the end, because polars refuses a folder in which a file that is not Parquet has any content. The footers have a copy.
type manifest struct {
	Format int `json:"format"`
	// ID is random, and is in the name and the footer of every data file.
	ID          string   `json:"id"`
	PartitionBy []string `json:"partition_by"`
	Snapshot    []int64  `json:"snapshot"`
	// Fingerprint tells apart snapshots that have the same number in different stores.
	Fingerprint string          `json:"fingerprint"`
	Request     json.RawMessage `json:"request"`
	// InFooters is not set in the exports of earlier versions, whose manifest is therefore never emptied.
	InFooters bool `json:"in_footers,omitempty"`
}

func newManifest(request *query.Request, partitionBy []string) (*manifest, error) {
	plain := *request
	plain.Shape, plain.Layout, plain.Snapshot = "", "", nil
	text, err := json.Marshal(&plain)
	id := make([]byte, idBytes)
	_, _ = rand.Read(id) // it never fails
	return &manifest{
		Format: manifestFormat, ID: hex.EncodeToString(id), PartitionBy: append([]string{}, partitionBy...), Request: text, InFooters: true,
	}, err
}

// brief returns a request itself or, if it is long, its digest as a JSON string.
func brief(request []byte) []byte {
	if len(request) <= maxQuotedRequest {
		return request
	}
	return fmt.Appendf(nil, `"sha256:%x"`, sha256.Sum256(request))
}

// forFooters returns the copy that each data file has.
func (m manifest) forFooters() (string, error) {
	m.Request = brief(m.Request)
	text, err := json.Marshal(m)
	return string(text), err
}

// pin records the snapshot of a request that names one.
func (m *manifest) pin(ctx context.Context, st *store.Store, pinned *query.Request, plan *query.Plan) error {
	commits := make([]int64, len(pinned.Snapshot))
	for i, snapshot := range pinned.Snapshot {
		commits[i], _ = snapshot.Commit() // a plan pins by number
	}
	facts := []any{commits, plan.Rows(), plan.Schema().Fingerprint()}
	for i, dataset := range pinned.Reads() {
		snapshot, err := st.Snapshot(ctx, dataset, commits[i])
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
	m.Snapshot, m.Fingerprint = commits, hex.EncodeToString(digest[:16])
	return nil
}

// differsFrom says what another manifest has that makes it a different export, if anything.
func (m *manifest) differsFrom(other *manifest) string {
	var request bytes.Buffer
	switch {
	case other.Format != m.Format:
		return fmt.Sprintf("the format %d of another version of Isotach", other.Format)
	case json.Compact(&request, other.Request) != nil || !bytes.Equal(brief(request.Bytes()), brief(m.Request)):
		return fmt.Sprintf("another request, %s", brief(request.Bytes()))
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
	} else if err == nil && len(text) == 0 {
		text, err = manifestInFooters(ctx, to)
	}
	if err != nil {
		return nil, err
	}
	var m manifest
	err = json.Unmarshal(text, &m)
	if id, idErr := hex.DecodeString(m.ID); cmp.Or(err, idErr) != nil || len(id) != idBytes {
		return nil, taken(to, "has a file %s that is not an export's", manifestName)
	}
	return &m, nil
}

// manifestInFooters returns the first copy that it finds, or nothing.
func manifestInFooters(ctx context.Context, to Destination) ([]byte, error) {
	for file, err := range to.List(ctx) {
		if err != nil {
			return nil, err
		}
		if isData, _ := path.Match("part-*.parquet", path.Base(file.Name)); !isData {
			continue
		}
		if _, metadata, err := readFooter(ctx, to, file); err != nil || metadata[manifestKey] != "" {
			return []byte(metadata[manifestKey]), err
		}
	}
	return nil, nil
}
