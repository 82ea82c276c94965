package places

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paulmach/orb"
	"github.com/tidwall/gjson"

	"isotach/fault"
)

// GeoJSON is walked here, not decoded by orb, which would read a missing coordinate as 0 and round
// a long numeric id.

func looksLikeJSON(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "{") || (strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]"))
}

// parseJSON checks the syntax of a file, which gjson does not, and hands its value to read.
func parseJSON[T any](text string, read func(gjson.Result) (*T, error)) (*T, error) {
	if malformed, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		return nil, fault.Invalid.Errorf("line %d is not valid JSON: %w", 1+strings.Count(text[:max(0, malformed.Offset-1)], "\n"), malformed)
	}
	return read(gjson.Parse(text))
}

// isGeoJSON tells a GeoJSON object from columns or areas of which one is called "type".
func isGeoJSON(object gjson.Result) bool {
	kind := object.Get("type")
	return kind.Type == gjson.String && !strings.Contains(kind.Str, "(")
}

// object is the members that matter of any GeoJSON object, found in one pass. All but kind are JSON.
type object struct {
	kind                                                  string
	id, properties, coordinates, geometry, members, sizes string
}

func objectOf(value gjson.Result) *object {
	var o object
	for key, member := range value.ForEach {
		switch key.Str {
		case "type":
			o.kind = member.Str
		case "id":
			o.id = member.Raw
		case "properties":
			o.properties = member.Raw
		case "coordinates":
			o.coordinates = member.Raw
		case "sizes":
			o.sizes = member.Raw
		case "geometry":
			o.geometry = member.Raw
		case "features", "geometries":
			o.members = member.Raw
		}
	}
	return &o
}

func (o *object) describe() string {
	if o.kind == "" {
		return "no geometry"
	}
	return fmt.Sprintf("a geometry of type %q", excerpt(o.kind))
}

type feature struct {
	geometry *object
	// labels holds the id, and the properties that have a role, by their simplified names.
	labels []label
}

type label struct{ name, value string }

// featuresOf lists the features of a collection, or makes one of a lone feature or geometry.
func featuresOf(root *object) ([]feature, error) {
	if root.kind != "FeatureCollection" {
		return []feature{featureOf(root)}, nil
	}
	var features []feature
	for _, member := range gjson.Parse(root.members).ForEach {
		if features = append(features, featureOf(objectOf(member))); len(features) > MaxPoints {
			return nil, fault.TooLarge.Errorf("there are more than %d features: split them over several requests", MaxPoints)
		}
	}
	if features == nil {
		return nil, fault.Invalid.Errorf("the FeatureCollection has no features")
	}
	return features, nil
}

func featureOf(o *object) feature {
	if o.kind != "Feature" {
		return feature{geometry: o}
	}
	f := feature{geometry: objectOf(gjson.Parse(o.geometry))}
	for key, value := range gjson.Parse(o.properties).ForEach {
		if name := simplify(key.Str); value.Type != gjson.Null && slices.Contains(labelNames, name) {
			f.labels = append(f.labels, label{name, cellOf(value)})
		}
	}
	if id := gjson.Parse(o.id); id.Type != gjson.Null { // an id property comes first, as some tools just number the features
		f.labels = append(f.labels, label{"id", cellOf(id)})
	}
	return f
}

func (f feature) label(name string) (value string, ok bool) {
	for _, l := range f.labels {
		if l.name == name {
			return l.value, true
		}
	}
	return "", false
}

// property returns each feature's value for a role, under the name that most of them use, or nil if
// none has one.
func property(features []feature, r role) []string {
	best, most := "", 0
	for _, name := range r {
		count := 0
		for _, f := range features {
			if _, ok := f.label(name); ok {
				count++
			}
		}
		if count > most {
			best, most = name, count
		}
	}
	if most == 0 {
		return nil
	}
	values := make([]string, len(features))
	for i, f := range features {
		values[i], _ = f.label(best)
	}
	return values
}

// parsePosition reads [lon, lat], and ignores a height after them.
func parsePosition(position gjson.Result) (p orb.Point, err error) {
	size := 0
	for _, number := range position.ForEach {
		if number.Type != gjson.Number || size == len(p) {
			break
		}
		p[size] = number.Num
		size++
	}
	if size < len(p) || !position.IsArray() {
		return p, fault.Invalid.Errorf("%s is not a position [lon, lat]", excerpt(position.Raw))
	}
	return p, nil
}
