package grid

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/paulmach/orb"

	"isotach/internal/small"
)

// Sites is a list of points or areas whose series have been saved. Its grid is only storage, with one cell for each site,
// so nothing can be interpolated on it.
type Sites struct {
	// Dimension is "point" or "area".
	Dimension string `json:"dimension"`
	Count     int    `json:"count"`
	// Each of these has a value for every site, or is empty. Areas, and groups of points, have no positions.
	IDs  []string  `json:"ids,omitempty"`
	Lats []float64 `json:"lats,omitempty"`
	Lons []float64 `json:"lons,omitempty"`
}

// sitesPerRow is the width of a block, so that a list fills its blocks.
const sitesPerRow = 32

// OfSites returns a grid with a cell for each site, row by row. The last row may have cells to spare.
func OfSites(s Sites) (*Grid, error) {
	if s.Count < 1 || s.Count > maxSide || len(s.Lats) != len(s.Lons) || s.Lats != nil && len(s.Lats) != s.Count || s.IDs != nil && len(s.IDs) != s.Count {
		return nil, errors.New("a list of sites is empty, or its columns differ in length")
	}
	text, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	rows, cols := small.CeilDiv(s.Count, sitesPerRow), min(s.Count, sitesPerRow)
	list := &siteList{s, append(header(kindSites, rows, cols), text...)}
	return newGrid(list, rows, cols, list.stored), nil
}

func unmarshalSites(rows, cols int, body []byte) (*Grid, error) {
	var s Sites
	if err := json.Unmarshal(body, &s); err != nil {
		return nil, err
	}
	g, err := OfSites(s)
	if err == nil && (g.rows != rows || g.cols != cols) {
		return nil, wrongLength(rows, cols, body)
	}
	return g, err
}

// Sites returns the list that a grid holds, or nil if it is a map.
func (g *Grid) Sites() *Sites {
	if list, ok := g.shape.(*siteList); ok {
		return &list.Sites
	}
	return nil
}

// Stencil returns the cell of the ith site, or none for -1.
func (s *Sites) Stencil(i int32) Stencil {
	if i < 0 {
		return Stencil{}
	}
	return only(i/sitesPerRow, i%sitesPerRow)
}

func (s *Sites) String() string { return fmt.Sprintf("series of %d %ss", s.Count, s.Dimension) }

// siteList is a shape on which nothing can be located.
type siteList struct {
	Sites
	stored []byte
}

func (l *siteList) position(row, col int) (lat, lon float64) {
	if i := row*sitesPerRow + col; i < len(l.Lats) {
		return l.Lats[i], l.Lons[i]
	}
	return math.NaN(), math.NaN()
}

func (l *siteList) bounds() Box {
	if l.Lats == nil {
		return Box{West: -180, South: -90, East: 180, North: 90}
	}
	return Box{West: slices.Min(l.Lons), South: slices.Min(l.Lats), East: slices.Max(l.Lons), North: slices.Max(l.Lats)}
}

func (*siteList) locate(float64, float64) (rows bracket, cols [2]bracket, inside bool) { return }

func (*siteList) area(int, int) float64          { return 0 }
func (*siteList) spacing() float64               { return 1 }
func (*siteList) narrow(Window, Box, int) Window { return Window{} }
func (*siteList) outline(int, int) []orb.Point   { return nil }
func (*siteList) cover([]loop) []Span            { return nil }
func (l *siteList) marshal() []byte              { return l.stored }
