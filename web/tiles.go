package web

import (
	"cmp"
	"fmt"
	"image"
	"image/png"
	"math"
	"strconv"
	"strings"

	"github.com/gofiber/fiber/v2"

	"isotach/fault"
	"isotach/internal/admission"
	"isotach/query"
	"isotach/query/places"
	"isotach/query/request"
	"isotach/web/scale"
)

const (
	tileSide = 256
	maxZoom  = 24
	// tileBytes is the most memory that a tile's weights, values and picture take.
	tileBytes = 4 << 20
)

// layer is one map with its colours. Its request is pinned to a snapshot.
type layer struct {
	request *query.Request
	scale   *scale.Scale
}

func (s *server) legend(c *fiber.Ctx) error {
	l, err := s.layer(c)
	if err != nil {
		return err
	}
	return s.sendJSON(c, l.scale)
}

// tile colours each pixel by what the request gives at its centre.
func (s *server) tile(c *fiber.Ctx) error {
	zoom, errZ := tileIndex(c, "z", maxZoom+1)
	x, errX := tileIndex(c, "x", 1<<zoom)
	y, errY := tileIndex(c, "y", 1<<zoom)
	if err := cmp.Or(errZ, errX, errY); err != nil {
		return err
	}
	l, err := s.layer(c)
	if err != nil {
		return err
	}
	c.Set(resourcePolicy, "cross-origin") // a page elsewhere may show a tile, but cannot read its pixels
	if s.unchanged(c, fmt.Sprint(l.request.Snapshot, l.scale.Stops)) {
		return nil
	}
	release, err := admission.Reserve(c.UserContext(), tileBytes)
	if err != nil {
		return err
	}
	defer release()
	l.request.Points, l.request.Grid, l.request.Shape = nil, pixelCentres(zoom, x, y), request.Values
	plan, err := s.engine.Plan(c.UserContext(), l.request)
	if err != nil {
		return err
	}
	values, err := plan.Gather(c.UserContext())
	if err != nil {
		return err
	}
	picture := image.NewPaletted(image.Rect(0, 0, tileSide, tileSide), l.scale.Colours())
	for i, value := range values[0] {
		picture.Pix[i] = l.scale.Index(value)
	}
	return (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(c.Type("png"), picture)
}

func tileIndex(c *fiber.Ctx, key string, count int) (int, error) {
	index, err := strconv.Atoi(c.Params(key))
	if err != nil || index < 0 || index >= count {
		return 0, fault.Invalid.Keyf(key, "%q is not a whole number from 0 to %d", c.Params(key), count-1)
	}
	return index, nil
}

// pixelCentres inverts Web Mercator for a tile.
func pixelCentres(zoom, x, y int) *request.Target {
	ofWorld := func(tile, pixel int) float64 { return math.Ldexp(float64(tile)+(float64(pixel)+0.5)/tileSide, -zoom) }
	lats, lons := make([]float64, tileSide), make([]float64, tileSide)
	for i := range tileSide {
		lats[i] = math.Atan(math.Sinh(math.Pi*(1-2*ofWorld(y, i)))) * 180 / math.Pi
		lons[i] = ofWorld(x, i)*360 - 180
	}
	return &request.Target{Lat: request.TargetAxis{Values: lats}, Lon: request.TargetAxis{Values: lons}}
}

func (s *server) layer(c *fiber.Ctx) (*layer, error) {
	p := parametersOf(c)
	style := scale.Style{Palette: p.take("palette"), Min: p.take("min"), Max: p.take("max")}
	for _, key := range []string{"box", "stride", "window", "grid", "points", "trajectory", "mask", "areas", "reduce", "weights", "weight", "min_coverage", "verify", "against", "scores", "shape", "part"} {
		if p.values[key] != nil {
			return nil, fault.Invalid.Keyf(key, "does not apply to map tiles")
		}
	}
	asked, err := p.request(c)
	if err != nil {
		return nil, err
	}
	asked.Points, asked.Shape = &places.Points{Lat: []float64{0}, Lon: []float64{0}}, request.Array
	plan, err := s.engine.Plan(c.UserContext(), asked)
	if err != nil {
		return nil, err
	}
	if err := requireOneMap(plan, asked); err != nil {
		return nil, err
	}
	asked = plan.Split(math.MaxInt64)[0]
	colours, err := s.scales.Choose(c.UserContext(), asked, plan, style)
	return &layer{asked, colours}, err
}

// requireOneMap refuses a request that selects several maps. The plan is for one point, so each of its values stands for a map.
func requireOneMap(plan *query.Plan, asked *query.Request) error {
	if columns := plan.Schema().NumFields(); columns > 1 {
		key := "variables"
		if len(asked.Ensemble) > 1 {
			key = "ensemble"
		}
		return fault.Invalid.Keyf(key, "a tile shows one map, and this selects %d; name one", columns)
	}
	if plan.Rows() == 1 {
		return nil
	}
	axes, err := plan.Axes()
	if err != nil {
		return err
	}
	for _, dim := range axes.Dims {
		if values, _ := axes.Coords[dim].Values.([]any); len(values) != 1 {
			advice := map[string]string{"member": ", or a statistic such as ensemble=mean"}[dim]
			return fault.Invalid.Keyf(strings.TrimPrefix(dim, "valid_"), "a tile shows one map, and this selects %d; name one%s", len(values), advice)
		}
	}
	return fault.Invalid.Errorf("a tile shows one map, and this selects %d", plan.Rows())
}
