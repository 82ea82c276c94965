package zarr

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/query"
	"isotach/query/request"
)

// requestKeys are the keys of a request that an address may have. With these alone, each chunk can be computed by a
// narrower request.
var requestKeys = []string{
	"variables", "units", "run", "member", "level", "lead", "time", "period", "box", "grid", "winds", "ensemble", "min_members", "snapshot",
}

// address is a path such as NAME/chunks=series/t2m/c/0/0/0. Clients append to the path, so options cannot go in a query.
type address struct {
	dataset            string
	options            map[string][]string
	request            *query.Request
	series, compressed bool
	// array is empty in an address of the group itself. file is empty in the address of a folder, whether the group's or an
	// array's.
	array, file string
}

func parseAddress(dataset, rest string) (*address, error) {
	var segments []string
	for segment := range strings.FieldsFuncSeq(dataset+"/"+rest, func(r rune) bool { return r == '/' }) {
		text, err := url.PathUnescape(segment)
		if err != nil {
			return nil, fault.Invalid.Errorf("%w", err)
		}
		segments = append(segments, text)
	}
	a := &address{dataset: segments[0], options: map[string][]string{}}
	for segments = segments[1:]; len(segments) > 0 && strings.Contains(segments[0], "="); segments = segments[1:] {
		key, value, _ := strings.Cut(segments[0], "=")
		a.options[key] = append(a.options[key], value)
	}
	if len(segments) > 0 && segments[0] != metadataFile && segments[0][0] != '.' {
		a.array, segments = segments[0], segments[1:]
	}
	a.file = strings.Join(segments, "/")
	return a, a.readOptions()
}

func (a *address) readOptions() (err error) {
	keys := maps.Clone(a.options)
	if a.series, err = takeChoice(keys, "chunks", "maps", "series"); err != nil {
		return err
	}
	if a.compressed, err = takeChoice(keys, "codec", "bytes", "zstd"); err != nil {
		return err
	}
	for key := range keys {
		if !slices.Contains(requestKeys, key) {
			return fault.Invalid.Keyf(key, "not an option of a Zarr address, which takes chunks, codec, %s", strings.Join(requestKeys, ", "))
		}
	}
	if a.request, err = request.RequestFromText(keys); err != nil {
		return err
	}
	if a.request.Dataset = []string{a.dataset}; len(a.request.Reads()) > 1 {
		return fault.Invalid.Errorf("a Zarr address reads one dataset; save a request that reads several, and open that")
	}
	return nil
}

// takeChoice removes an option that has two values, and reports whether it has the one that is not the default.
func takeChoice(keys map[string][]string, key, usual, other string) (bool, error) {
	given := strings.Join(keys[key], ",")
	if delete(keys, key); given != "" && given != usual && given != other {
		return false, fault.Invalid.Keyf(key, "is %s or %s, not %q", usual, other, given)
	}
	return given == other, nil
}

func (a *address) isPinned() bool {
	commit, numbered := cmp.Or(a.request.Snapshot...).Commit()
	return !numbered || commit != 0
}

// pinnedAt returns a text that stands for the address's group at a commit.
func (a *address) pinnedAt(commit int64) string {
	options := url.Values(maps.Clone(a.options))
	options.Set("snapshot", strconv.FormatInt(commit, 10))
	return a.dataset + "?" + options.Encode()
}
