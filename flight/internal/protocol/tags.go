package protocol

// TagCommand is the body of "tag" and "untag".
type TagCommand struct {
	Dataset string `json:"dataset"`
	Tag     string `json:"tag"`
	// Snapshot is the commit to tag. Left out, it is the newest.
	Snapshot int64 `json:"snapshot,omitempty"`
}
