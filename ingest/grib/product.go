package grib

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"isotach/field"
	"isotach/ingest/source"
	"isotach/internal/decimal"
)

// product is what sets a field apart from others of its parameter, level type and statistic.
type product struct {
	qualifier string
	// isDerived is set for what is computed from a whole ensemble, and so is no member.
	isDerived bool
	// isOtherQuantity is set where the values are not the parameter's own, as with a spread.
	isOtherQuantity bool
	isProbability   bool
	measure         measure
}

// ensembleProducts is code table 4.7.
var ensembleProducts = map[int]string{
	0: "ensmean", 1: "ensmean_weighted", 2: "ensstd", 3: "ensstd_normalized", 4: "ensspread", 5: "ensanomaly",
	6: "clustermean", 7: "ensiqr", 8: "ensmin", 9: "ensmax", 10: "ensvariance",
}

// The codes that change what values measure, in code tables 4.7 (ensembles), 4.10 (statistics) and 4.101 (reference datasets).
var (
	ensembleMeasures  = map[int]measure{2: differences, 3: ratios, 4: differences, 5: ratios, 7: differences, 10: squares}
	statisticMeasures = map[int]measure{4: differences, 6: differences, 7: squares, 8: differences, 9: ratios, 10: ratios}
	referenceMeasures = map[int]measure{0: differences, 1: ratios, 20: ratios, 21: ratios, 23: ratios}
)

const analysisError, analysisIncrement = 7, 20

// generatingProcesses has the entries of code table 4.3 whose values are not to be mixed with a forecast's.
var generatingProcesses = map[int]product{
	6:                 {qualifier: "error", isOtherQuantity: true, measure: differences},
	analysisError:     {qualifier: "error", isOtherQuantity: true, measure: differences},
	9:                 {qualifier: "climate"},
	18:                {qualifier: "forecast_difference", measure: differences},
	analysisIncrement: {qualifier: "increment", measure: differences},
	21:                {qualifier: "initialization_increment", measure: differences},
	23:                {qualifier: "anomaly", measure: differences},
}

// numberedKeys are the keys whose value becomes part of a variable's qualifier, as in "cluster3".
var numberedKeys = []struct{ key, label string }{
	{"clusterIdentifier", "cluster"},
	{"constituentType", "constituent"},
	{"aerosolType", "aerosol"},
	{"sourceSinkChemicalPhysicalProcess", "source"},
	{"modeNumber", "mode"},
	{"typeOfDistributionFunction", "distribution"},
	{"tileIndex", "tile"},
	{"attributeOfTile", "attribute"},
	{"partitionNumber", "partition"},
	{"statisticalProcess", "spatial"},
	{"typeOfRelationToReferenceDataset", "relation"},
	{"randomFieldNumber", "random"},
	{"satelliteNumber", "satellite"},
	{"scaledValueOfCentralWaveNumber", "wavenumber"},
}

// intervalKeys are the keys whose two limits become part of a qualifier, such as a range of aerosol sizes. The exponent
// converts GRIB's metres or seconds to the unit in the label.
var intervalKeys = []struct {
	key, first, second, label string
	exponent                  int
}{
	{"typeOfSizeInterval", "FirstSize", "SecondSize", "nm_size", 9},
	{"typeOfWavelengthInterval", "FirstWavelength", "SecondWavelength", "nm", 9},
	{"typeOfWavePeriodInterval", "LowerWavePeriodLimit", "UpperWavePeriodLimit", "s", 0},
}

func readProduct(m message) product {
	if m.edition == 1 {
		return edition1Product(m)
	}
	var p product
	add := func(words ...string) { p.qualifier = join(p.qualifier, join(words...)) }
	if code, ok := m.Lookup("derivedForecast"); ok {
		add(cmp.Or(ensembleProducts[code], "ens"+strconv.Itoa(code)))
		p.isDerived, p.isOtherQuantity = true, true
	}
	if percentile, ok := m.Lookup("percentileValue"); ok {
		add("q" + strconv.Itoa(percentile))
		p.isDerived = true
	}
	if quantile, ok := m.Lookup("quantileValue"); ok {
		add("quantile", strconv.Itoa(quantile), "of", strconv.Itoa(m.Int("totalNumberOfQuantiles")))
		p.isDerived = true
	}
	if code, ok := m.Lookup("probabilityType"); ok {
		add("prob", event(probabilityEvents, code, limit(m, "LowerLimit", 0), limit(m, "UpperLimit", 0)))
		p.isOtherQuantity, p.isProbability = true, true
	}
	for _, k := range numberedKeys {
		for _, value := range m.Ints(k.key) {
			add(k.label + strconv.Itoa(value))
		}
	}
	for _, k := range intervalKeys {
		if code, ok := m.Lookup(k.key); ok && code != 255 {
			add(event(intervalEvents, code, limit(m, k.first, k.exponent), limit(m, k.second, k.exponent)) + k.label)
		}
	}
	process, _ := m.Lookup("typeOfGeneratingProcess")
	made := generatingProcesses[process]
	if process >= firstLocal && process < 255 {
		made.qualifier = "process" + strconv.Itoa(process)
	}
	add(made.qualifier)
	p.isOtherQuantity, p.measure = p.isOtherQuantity || made.isOtherQuantity, made.measure
	for key, measures := range map[string]map[int]measure{
		"derivedForecast": ensembleMeasures, "statisticalProcess": statisticMeasures, "typeOfRelationToReferenceDataset": referenceMeasures,
	} {
		if code, ok := m.Lookup(key); ok {
			p.measure = max(p.measure, measures[code])
		}
	}
	return p
}

func limit(m message, name string, shift int) string {
	digits, exponent := readScaled(m, name)
	return number(decimal.Shift(float64(digits), exponent+shift))
}

// Code tables 4.9 and 4.91, with A and B for the two limits.
var (
	probabilityEvents = map[int]string{
		0: "lt_A", 1: "gt_B", 2: "A_to_B", 3: "gt_A", 4: "lt_B", 5: "eq_A",
		6: "above_normal", 7: "near_normal", 8: "below_normal", 10: "quantile_A_of_B",
	}
	intervalEvents = map[int]string{
		0: "lt_A", 1: "gt_B", 2: "A_to_B", 3: "gt_A", 4: "lt_B", 5: "le_A", 6: "ge_B", 7: "A_to_B", 8: "ge_A", 9: "le_B", 10: "A_to_B", 11: "A",
	}
)

func event(events map[int]string, code int, first, second string) string {
	pattern := cmp.Or(events[code], "type"+strconv.Itoa(code)+"_A_B")
	return strings.NewReplacer("A", first, "B", second).Replace(pattern)
}

// edition1Product reads the local extensions of ECMWF and NCEP.
func edition1Product(m message) product {
	var measure measure
	derived := func(name string) product {
		return product{qualifier: name, isDerived: true, isOtherQuantity: true, measure: measure}
	}
	if kind, ok := m.Lookup("productIdentifier"); ok && m.Int("type") > 3 {
		const mean, deviation, normalizedDeviation = 1, 11, 12
		if kind == normalizedDeviation {
			measure = ratios
		}
		return derived(cmp.Or(map[int]string{mean: "ensmean", deviation: "ensstd"}[kind], "ens"+strconv.Itoa(kind)))
	}
	kind := m.Text("marsType")
	if slices.Contains([]string{"es", "taes", "ses", "cs", "fcstdev", "ea", "ef", "4i"}, kind) {
		measure = differences
	}
	switch kind {
	case "em", "taem":
		return derived("ensmean")
	case "es", "taes":
		return derived("ensstd")
	case "cm", "cs":
		cluster, _ := m.Lookup("clusterNumber")
		return derived(join(kind, "cluster"+strconv.Itoa(cluster)))
	case "pb", "pd", "cd", "sot":
		return derived(join(kind, source.Identifier(cmp.Or(m.Text("quantile"), m.Text("number")))))
	case "ep", "efi", "efic":
		return product{isDerived: true}
	case "fcmax", "fcmin", "fcstdev", "hcmean":
		return product{qualifier: kind, measure: measure}
	case "ses":
		return derived("ensstd_scaled")
	case "ea", "ef":
		return generatingProcesses[analysisError]
	case "4i":
		return generatingProcesses[analysisIncrement]
	}
	return product{}
}

// readMember returns a field's number in its ensemble, and the size that is announced.
func readMember(m message) (field.Member, int) {
	number, ok := m.Lookup("perturbationNumber")
	size, _ := m.Lookup("numberOfForecastsInEnsemble")
	if size == 255 {
		size = 0
	}
	switch {
	case m.edition == 2:
		ok = ok && m.Has("typeOfEnsembleForecast")
	case m.Has("identificationNumber"): // NCEP's pairs, numbered as in its edition 2
		const negative, positive = 2, 3
		pair := m.Int("identificationNumber")
		number, ok = map[int]int{negative: 2*pair - 1, positive: 2 * pair}[m.Int("type")], true
	case number == 0: // ECMWF numbers its single forecasts too
		ok = ok && (slices.Contains([]string{"cf", "pf"}, m.Text("marsType")) || m.Has("systemNumber") ||
			slices.Contains([]string{"enda", "elda", "ewda", "ewla", "edmm", "edmo", "ewmm", "ewmo"}, m.Text("marsStream")))
	}
	if !ok {
		return field.NoMember, 0
	}
	return field.Member(number), size
}
