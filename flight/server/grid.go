package server

import (
	"encoding/binary"
	"math"

	"isotach/fault"
	"isotach/flight/internal/protocol"
	"isotach/grid"
)

// positions gathers the centres of a grid's cells, or the start of its binary form, which may be too much for one message.
type positions struct {
	lats, lons []float64
	binary     []byte
}

// add takes pairs of little-endian float64.
func (p *positions) add(pairs, start []byte) error {
	const pairBytes, maxBinaryBytes = 16, 1 << 30
	switch p.binary = append(p.binary, start...); {
	case len(p.binary) > maxBinaryBytes:
		return fault.TooLarge.Keyf("grid", "it takes more than %d bytes", maxBinaryBytes)
	case len(pairs)%pairBytes != 0:
		return fault.Invalid.Keyf("positions", "%d bytes are not pairs of float64", len(pairs))
	case len(p.lats)+len(pairs)/pairBytes > maxFieldCells:
		return fault.TooLarge.Keyf("positions", "there are more than %d", maxFieldCells)
	}
	for ; len(pairs) > 0; pairs = pairs[pairBytes:] {
		p.lats = append(p.lats, math.Float64frombits(binary.LittleEndian.Uint64(pairs)))
		p.lons = append(p.lons, math.Float64frombits(binary.LittleEndian.Uint64(pairs[pairBytes/2:])))
	}
	return nil
}

// grid makes the grid of a message, and uses the positions up.
func (p *positions) grid(m *protocol.GridMessage) (*grid.Grid, error) {
	lats, lons, start := p.lats, p.lons, p.binary
	*p = positions{}
	switch {
	case m.Rows != 0 || m.Cols != 0 || lats != nil:
		if m.Rows < 1 || len(lats)%m.Rows != 0 || len(lats)/m.Rows != m.Cols {
			return nil, fault.Invalid.Keyf("grid", "%d rows by %d columns do not fit the %d positions that came before", m.Rows, m.Cols, len(lats))
		}
		return grid.Curvilinear(m.Rows, m.Cols, lats, lons)
	case m.Binary == nil:
		return grid.Rectilinear(m.Lat, m.Lon)
	}
	g, err := grid.Unmarshal(append(start, m.Binary...))
	if err != nil {
		return nil, fault.Invalid.Keyf("grid", "%w", err)
	}
	return g, nil
}
