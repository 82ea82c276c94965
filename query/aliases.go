package query

import (
	"isotach/query/internal/exec"
	"isotach/query/internal/result"
	"isotach/query/internal/space"
	"isotach/query/request"
)

// Request says what to read. Package request has the types of its keys.
type Request = request.Request

// ParseRequest reads a request from JSON.
func ParseRequest(text []byte) (*Request, error) { return request.ParseRequest(text) }

// What plans give, besides batches.
type (
	// Labels are the axes of an array that has one time axis.
	Labels = result.Labels
	// Result is a table that is ready to be read.
	Result = result.Result
	// StoredMaps is an array whose planes are cut out of stored fields.
	StoredMaps = exec.StoredMaps
	// StoredPlane is one of those fields.
	StoredPlane = exec.StoredPlane
	// Cells lists the cells of a map that appear in its table, in order.
	Cells = space.Cells
)
