package query

import (
	"isotach/internal/buffer"
	"isotach/query/files"
	"isotach/query/request"
	"isotach/query/stations"
)

// These names are on their way to the packages that define them.
type (
	Selector         = request.Selector
	Target           = request.Target
	TargetAxis       = request.TargetAxis
	Variable         = request.Variable
	Variables        = request.Variables
	Text             = request.Text
	Units            = request.Units
	Part             = request.Part
	Shape            = request.Shape
	Verify           = request.Verify
	Truth            = request.Truth
	Axes             = request.Axes
	Coordinate       = request.Coordinate
	Explanation      = request.Explanation
	Reading          = request.Reading
	StationRequest   = request.StationRequest
	FileRequest      = request.FileRequest
	OneOrMany[T any] = request.OneOrMany[T]
	FileContent      = files.Content
	ReportPlan       = stations.Plan
)

const (
	Table, Array, Values, Coordinates = request.Table, request.Array, request.Values, request.Coordinates
	ShapeKey, SnapshotKey, AxesKey    = request.ShapeKey, request.SnapshotKey, request.AxesKey
)

var (
	One, List, Range, Names, Regular          = request.One, request.List, request.Range, request.Names, request.Regular
	RequestFromText, SetKeys, SetKeysFromText = request.RequestFromText, request.SetKeys, request.SetKeysFromText
	NewBuffer, Nullable, Allocator            = buffer.New, buffer.Nullable, buffer.Allocator
	CountReports                              = stations.CountReports
)
