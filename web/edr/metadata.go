package edr

import (
	"cmp"
	"log/slog"
	"math"
	"net/url"
	"slices"
	"strconv"

	"github.com/gofiber/fiber/v2"

	"isotach/fault"
	"isotach/field"
)

type object = map[string]any

const (
	coverageType   = "application/prs.coverage+json"
	openAPIType    = "application/vnd.oai.openapi+json;version=3.0"
	coverageFormat = "CoverageJSON"
	crs84          = "http://www.opengis.net/def/crs/OGC/1.3/CRS84"
	crs84WKT       = `GEOGCS["WGS 84 (CRS84)",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],PRIMEM["Greenwich",0],` +
		`UNIT["degree",0.0174532925199433],AXIS["Longitude",EAST],AXIS["Latitude",NORTH]]`
	// mostListedTimes keeps the description of a long analysis short.
	mostListedTimes = 2000
)

// document makes a handler of a function that describes something.
func document(describe func(*fiber.Ctx) (object, error)) fiber.Handler {
	return func(c *fiber.Ctx) error {
		if err := checkWord("f", c.Query("f"), "json", fiber.MIMEApplicationJSON); err != nil {
			return err
		}
		body, err := describe(c)
		if err != nil {
			return err
		}
		return c.JSON(body)
	}
}

func link(rel, href, mediaType string) object {
	return object{"rel": rel, "href": href, "type": mediaType}
}

func jsonLink(rel, href string) object { return link(rel, href, fiber.MIMEApplicationJSON) }

func landingPage(c *fiber.Ctx) (object, error) {
	return object{
		"title":       "Isotach",
		"description": "Gridded forecasts and analyses, as OGC API - Environmental Data Retrieval.",
		"links": []object{
			jsonLink("self", root(c)), link("service-desc", root(c)+"/api", openAPIType),
			jsonLink("conformance", root(c)+"/conformance"), jsonLink("data", root(c)+"/collections"),
		},
	}, nil
}

func conformance(*fiber.Ctx) (object, error) {
	const spec = "http://www.opengis.net/spec/"
	classes := []string{spec + "ogcapi-common-1/1.0/conf/core", spec + "ogcapi-common-2/1.0/conf/collections"}
	for _, class := range []string{"core", "collections", "queries", "instances", "json", "covjson", "oas30"} {
		classes = append(classes, spec+"ogcapi-edr-1/1.1/conf/"+class)
	}
	return object{"conformsTo": classes}, nil
}

func (s *service) listCollections(c *fiber.Ctx) (object, error) {
	datasets, err := s.store.Datasets(c.UserContext())
	if err != nil {
		return nil, err
	}
	collections := []object{}
	for _, dataset := range datasets {
		sources, err := s.sources(c.UserContext(), dataset)
		switch fault.KindOf(err) {
		case "", fault.NotFound: // A dataset may have been removed since it was listed.
		case fault.Corrupt: // One damaged dataset must not hide the others.
			slog.Error("a damaged dataset is left out of the EDR collections", "dataset", dataset, "error", err)
		default:
			return nil, err
		}
		for _, src := range sources {
			if latest := s.collection(src, ""); latest != nil {
				collections = append(collections, latest.describe(root(c), false))
			}
		}
	}
	return object{"links": []object{jsonLink("self", root(c)+"/collections")}, "collections": collections}, nil
}

func (s *service) describeCollection(c *fiber.Ctx) (object, error) {
	found, err := s.find(c)
	if err != nil {
		return nil, err
	}
	return found.describe(root(c), c.Params("instance") != ""), nil
}

func (s *service) listInstances(c *fiber.Ctx) (object, error) {
	src, err := s.findSource(c)
	if err != nil {
		return nil, err
	}
	instances := []object{}
	if !src.analysis {
		instances = each(src.Runs(), func(run field.Time) object { return src.at(run).describe(root(c), true) })
	}
	return object{"links": []object{jsonLink("self", src.href(root(c))+"/instances")}, "instances": instances}, nil
}

func (s source) href(root string) string {
	return root + "/collections/" + url.PathEscape(s.FullName())
}

func (c *collection) describe(root string, asInstance bool) object {
	id, href, description := c.FullName(), c.href(root), "An analysis."
	links, queries := []object{}, object{}
	switch {
	case asInstance:
		id, href, description = c.run.String(), href+"/instances/"+c.run.String(), "One run of a forecast."
	case !c.analysis:
		description = "A forecast. Its runs are instances; without one, queries read the latest, " + c.run.String() + "."
		instances := jsonLink("data", href+"/instances")
		instances["variables"] = object{"query_type": "instances"}
		queries["instances"] = object{"link": instances}
	}
	for _, kind := range queryKinds {
		links = append(links, link("data", href+"/"+kind.name, coverageType))
		queries[kind.name] = c.describeQuery(href, kind)
	}
	parameters := object{}
	for _, v := range c.variables {
		parameters[v.Name] = v.describe(func(text string) any { return text })
	}
	return object{
		"id": id, "title": c.title + ", " + c.Name, "description": description, "links": append(links, jsonLink("self", href)),
		"extent": c.extent(), "data_queries": queries, "parameter_names": parameters,
		"crs": []string{crs84}, "output_formats": []string{coverageFormat},
	}
}

func (c *collection) describeQuery(href string, kind queryKind) object {
	about := object{
		"query_type": kind.name, "title": kind.summary, "output_formats": []string{coverageFormat},
		"default_output_format": coverageFormat, "crs_details": []object{{"crs": crs84, "wkt": crs84WKT}},
	}
	switch kind.name {
	case "radius":
		about["within_units"] = distanceUnits
	case "cube":
		about["height_units"] = []string{cmp.Or(c.levelUnits(), "1")}
	}
	described := link("data", href+"/"+kind.name, coverageType)
	described["variables"] = about
	return object{"link": described}
}

// describe returns a Parameter. Its labels are plain text in a collection, and by language in a coverage.
func (v *variable) describe(label func(string) any) object {
	name := cmp.Or(v.about("long_name"), v.Name)
	parameter := object{"type": "Parameter", "observedProperty": object{"label": label(name)}}
	if units := v.about("units"); units != "" {
		parameter["unit"] = object{"label": label(units), "symbol": units}
	}
	if statistic := v.about("statistic"); statistic != "" && statistic != string(field.Instant) {
		parameter["description"] = label(name + ": the " + statistic + " over a period that ends at each time")
	}
	return parameter
}

func (c *collection) extent() object {
	times := c.variables.times()
	first, last := times[0].String(), times[len(times)-1].String()
	listed := []string{first + "/" + last}
	if len(times) <= mostListedTimes {
		listed = each(times, field.Time.String)
	}
	extent := object{
		"spatial":  object{"bbox": [][4]float64{c.bbox()}, "crs": crs84},
		"temporal": object{"interval": [][]string{{first, last}}, "values": listed, "trs": "http://www.opengis.net/def/uom/ISO-8601/0/Gregorian"},
	}
	if levels := slices.Compact(each(c.variables.levels(), levelText)); len(levels) > 0 {
		extent["vertical"] = object{"interval": [][]string{{levels[0], levels[len(levels)-1]}}, "values": levels, "vrs": c.verticalSystem()}
	}
	if members := c.variables.members(); len(members) > 0 {
		extent["custom"] = []object{{
			"id": "member", "interval": [][]field.Member{{members[0], members[len(members)-1]}},
			"values": each(members, memberText), "reference": "Ensemble member",
		}}
	}
	return extent
}

func levelText(level field.Level) string    { return field.Level{Value: level.Value}.String() }
func memberText(member field.Member) string { return strconv.Itoa(int(member)) }

func (c *collection) verticalSystem() string {
	if units := c.levelUnits(); units != "" {
		return c.Name + " (" + units + ")"
	}
	return c.Name
}

// bbox returns the box around all the collection's grids, with longitudes from -180 to 180. West is greater than east if
// it crosses the antimeridian.
func (c *collection) bbox() [4]float64 {
	west, south, east, north, step := 180.0, 90.0, -180.0, -90.0, 0.0
	for _, v := range c.variables {
		for _, g := range v.Grids {
			box := g.Bounds()
			first, width := wrap(box.West), box.East-box.West
			west, east, step = min(west, first), max(east, first+width), max(step, width/float64(max(1, g.Cols()-1)))
			south, north = max(-90, min(south, box.South)), min(90, max(north, box.North))
		}
	}
	switch {
	case east-west+1.5*step > 360:
		west, east = -180, 180
	case east > 180:
		east -= 360
	}
	return [4]float64{west, south, east, north}
}

// wrap brings a longitude to -180 or above, and below 180.
func wrap(lon float64) float64 { return lon - 360*math.Floor((lon+180)/360) }
