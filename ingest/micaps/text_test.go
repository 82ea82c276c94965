package micaps

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"isotach/field"
	"isotach/ingest/source"
	"isotach/tiling"
)

const (
	textAxes   = " 1 1 110 111 30 31 2 2 "
	textBody   = textAxes + "100 0 5000 1 0\n1124.25 0\n12.5 2000.00\n"
	plainText  = "diamond 4 对流有效位能\n19 02 27 08 0 0" + textBody
	secondText = "diamond 11 wind\n19 02 27 08 0 850" + textAxes + "\n1 2 3 4 5 6 7 8"
)

var told = source.File{Settings: source.Settings{Timezone: "+8", Variable: "x"}}

func decodeAll(file source.File, data []byte) (fields []source.Field, err error) {
	for f, err := range new(Decoder).Decode(file, data) {
		if err != nil {
			return fields, err
		}
		f.Values = slices.Clone(f.Values)
		fields = append(fields, *f)
	}
	return fields, nil
}

func decodeOne(t *testing.T, file source.File, text string) source.Field {
	t.Helper()
	require.True(t, RecogniseTextGrid([]byte(text)))
	fields, err := decodeAll(file, []byte(text))
	require.NoError(t, err)
	return fields[0]
}

func TestThousandsSeparators(t *testing.T) {
	f := decodeOne(t, told, "diamond 4 CAPE 19 02 27 08 0 0 1 1 110 111 30 31 2 2 100 0 5000 1 0 1,124.25 0 12.5 2,000.00")
	assert.Equal(t, []float64{31, 30}, f.Grid.Lats())
	assert.Equal(t, []float64{110, 111}, f.Grid.Lons())
	assert.Equal(t, []float32{12.5, 2000, 1124.25, 0}, f.Values)
	assert.Equal(t, "2019-02-27T00:00:00Z", f.Run.String())
}

func TestTextAsPeopleSaveIt(t *testing.T) {
	gbk, _ := simplifiedchinese.GBK.NewEncoder().String(plainText)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plainText)
	title := func(text string) string { return strings.Replace(plainText, " 对流有效位能", text, 1) }
	want := decodeOne(t, told, plainText)
	for name, text := range map[string]string{
		"GBK": gbk, "UTF-16": utf16, "BOM": "\ufeff" + plainText, "capitals": strings.ToUpper(plainText),
		"DOS": strings.ReplaceAll(plainText, "\n", "\r\n") + "\x1a", "tabs": strings.ReplaceAll(plainText, " ", "\t"),
		"indented": "\n  " + plainText, "one line": strings.ReplaceAll(plainText, "\n", " "),
		"damaged title": title(" \xef\xbf\xb6\x81"), "no title": title(""), "title below": title("\nCAPE"),
		"spaced title": title(" 500 hPa CAPE 08"), "four-digit year": strings.Replace(plainText, "19 02", "2019 2", 1),
		"exponents": strings.NewReplacer("12.5", "+1.25E1", "1124.25 0", "1124.25 -0.00").Replace(plainText),
	} {
		got := decodeOne(t, told, text)
		assert.Equal(t, want.Header, got.Header, name)
		assert.Equal(t, want.Values, got.Values, name)
	}
}

func TestMissingInText(t *testing.T) {
	for _, word := range []string{"9999", "9999.00", "9,999.0", "999999", "****", "NaN"} {
		values := decodeOne(t, told, strings.Replace(plainText, "12.5", word, 1)).Values
		assert.True(t, math.IsNaN(float64(values[0])), word)
		assert.Equal(t, []float32{2000, 1124.25, 0}, values[1:])
	}
}

func TestDecimalsKeepTheirIntegers(t *testing.T) {
	f := decodeOne(t, told, "diamond 4 t 19 02 27 08 0 0"+textAxes+"0 0 0 0 0 -19.61 -0.00 0.07 27.05")
	assert.Equal(t, tiling.Hint{Known: true, Reference: -1961, DecimalScale: 2}, f.Hint)
	encoded, err := tiling.Encode(tiling.NewMap(2, 2), f.Values, f.Hint)
	require.NoError(t, err)
	assert.False(t, encoded.Coding.IsFloat())
}

func TestBadTextNamesItsCause(t *testing.T) {
	for cause, text := range map[string]string{
		"cut off in its header, before the first latitude": "diamond 4 t 19 02 27 08 0 0 1 1 110 111",
		"cut off in its header, before the year":           "diamond 4 t",
		"3 of the 4 values":                                strings.TrimSuffix(plainText, "2000.00\n"),
		"it has 5 values":                                  plainText + "7",
		`line 4: "12,5" is not a number: write decimals`:   strings.Replace(plainText, "12.5", "12,5", 1),
		`"1e99" is not a number`:                           strings.Replace(plainText, "12.5", "1e99", 1),
		"2019-02-30, does not exist":                       strings.Replace(plainText, "02 27", "02 30", 1),
		"the hour 30 and the lead 25":                      strings.Replace(plainText, "08 0 0", "25 30 0", 1),
		"do not reach from 110 to 112":                     strings.Replace(plainText, "111", "112", 1),
		"of the 4000000000000 values":                      strings.Replace(plainText, " 2 2 ", " 2000000 2000000 ", 1),
	} {
		_, err := decodeAll(told, []byte(text))
		assert.ErrorContains(t, err, cause)
	}
}

func TestTimes(t *testing.T) {
	for _, c := range []struct {
		name, header string
		zone         source.Zone
		run, lead    string
	}{
		{"17030108.024", "17 03 01 08 24", "+8", "2017-03-01T00", "24h"},
		{"17030108.024", "17 03 01 08 24", "UTC", "2017-03-01T08", "24h"},
		{"17030108.024", "17 03 01 08 24", "", "--timezone", ""},
		{"17030108.024", "17 03 01 00 24", "", "2017-03-01T00", "24h"},
		{"17030108.024", "17 03 01 00 24", "+8", "2017-03-01T00", "24h"},
		{"2017030202.003", "17 03 01 18 3", "", "2017-03-01T18", "3h"},
		{"zg17030108.024", "17 03 01 08 0", "+8", "2017-03-01T00", "24h"},
		{"17030108.024", "17 03 02 08 0", "+8", "2017-03-01T00", "24h"},
		{"17030108.024", "17 03 02 00 0", "+8", "--lead", ""},
		{"17030108.012", "17 03 01 12 08", "+8", "2017-03-01T00", "12h"},
		{"", "17 03 01 120 08", "+8", "2017-03-01T00", "120h"},
		{"98070120.000", "98 07 01 20 0", "+8", "1998-07-01T12", "0h"},
	} {
		file := source.File{Name: c.name, Settings: source.Settings{Timezone: c.zone, Variable: "x"}}
		fields, err := decodeAll(file, []byte("diamond 4 t "+c.header+" 0"+textBody))
		if c.lead == "" {
			assert.ErrorContains(t, err, c.run, c)
		} else if assert.NoError(t, err, c) {
			assert.Equal(t, c.run+":00:00Z "+c.lead, fields[0].Run.String()+" "+fields[0].Lead.String(), c)
		}
	}
}

func TestThePathNamesTheVariable(t *testing.T) {
	for path, want := range map[string]string{
		"/in/EC/TMP/850/a":             "TMP_isobaric TMP 850 0h",
		"/in/ec/20190227/VOR/850/a":    "VOR_isobaric VOR 850 0h",
		"/in/EC/TMP/2M_ABOVE_GROUND/a": "TMP_2M_ABOVE_GROUND_surface TMP/2M_ABOVE_GROUND 0 0h",
		"/in/other/rain06/a":           "RAIN06_surface_sum RAIN06 0 6h",
		"/in/other/APCP/a":             "APCP_surface_sum APCP 0 24h",
		"/in/EC/downloads/a":           "",
		"/in/other/VOR/850/a":          "",
	} {
		file := source.File{Name: path, Settings: source.Settings{Timezone: "+8", Dataset: "EC"}}
		fields, err := decodeAll(file, []byte("diamond 4 t 19 02 27 08 24 850"+textBody))
		if want == "" {
			assert.ErrorContains(t, err, "--variable", path)
			continue
		}
		require.NoError(t, err, path)
		origin, _ := OriginOf(fields[0].Variable)
		assert.Equal(t, want, strings.Join([]string{fields[0].Variable.FullName(), origin.Folder, fields[0].Level.String(), fields[0].Period.String()}, " "))
	}
}

func TestRoundedAxes(t *testing.T) {
	for _, c := range []struct {
		step, start, end string
		count            int
		second           float64
	}{
		{"1.125", "0", "358.88", 320, 1.125},
		{"4.938", "2.0", "160.0", 33, 6.9375},
		{"0.083", "70", "140", 841, 70.083333333},
		{"-2.5", "0", "10", 5, 2.5},
		{"5", "350", "10", 5, 355},
		{"1", "12", "10", 3, 11},
		{"2.5", "0", "360", 144, -1},
	} {
		header := strings.Join([]string{"diamond 4 t 19 02 27 08 0 0", c.step, "1", c.start, c.end, "30 30", field.Level{Value: float64(c.count)}.String(), "1 0 0 0 0 0"}, " ")
		fields, err := decodeAll(told, []byte(header+strings.Repeat(" 1", c.count)))
		if c.second < 0 {
			assert.ErrorContains(t, err, "contradicts itself")
		} else if assert.NoError(t, err, c) {
			assert.Equal(t, c.second, fields[0].Grid.Lons()[1], c)
		}
	}
}

func TestTextVectorsWithAndWithoutALevel(t *testing.T) {
	file := source.File{Name: "/in/wind/850/a", Settings: source.Settings{Timezone: "+8"}}
	for _, text := range []string{secondText, strings.Replace(secondText, " 850", "", 1)} {
		fields, err := decodeAll(file, []byte(text))
		require.NoError(t, err)
		require.Len(t, fields, 2)
		assert.True(t, fields[0].Variable.Pairs(fields[1].Variable))
		assert.Equal(t, "WIND_v_isobaric 850", fields[1].Variable.FullName()+" "+fields[1].Level.String())
		assert.Equal(t, [][]float32{{3, 4, 1, 2}, {7, 8, 5, 6}}, [][]float32{fields[0].Values, fields[1].Values})
	}
}

const generalText = `diamond 3 最高气温
17 01 14 18 -1 2 10 25 1 0 1 120 30
1 5
01009 141.14 45.18 14 08.7
54511 116.47 39.80 31 9999
01009 141.68 45.42 **** 9.6
01009 141.14 45.18 14 08.7
A0001 9999 9999 0 1`

func TestTextStations(t *testing.T) {
	table, err := DecodeReports(told, []byte(generalText))
	require.NoError(t, err)
	assert.Equal(t, []string{"01009", "54511", "01009#2"}, table.ID)
	assert.Equal(t, "2017-01-14T10:00:00Z", table.Time[0].String())
	assert.Nil(t, table.Level)
	x := table.Column("x")
	assert.Equal(t, []any{8.7, false, 9.6, false}, []any{x.Numbers[0], x.Has(1), x.Numbers[2], table.Column("altitude").Has(2)})

	table, err = DecodeReports(told, []byte("diamond 2 t 19 08 21 08 500 1\n01010 16.12 69.30 13 1 551 -23 8 215 14"))
	require.NoError(t, err)
	assert.Equal(t, []float64{500, 69.3, 551, -23, 14},
		[]float64{table.Level[0], table.Lat[0], table.Column("geopotential_height").Numbers[0], table.Column("temperature").Numbers[0], table.Column("wind_speed").Numbers[0]})

	const surface = "diamond 1 t 20 03 27 14 1\n45005 114.17 22.30 31 1 8 90 4 118 0 0 0 9999 **** 9999 9999 23 9999 0 27.0 9999 9999 1 2"
	for text, columns := range map[string]int{surface: 21, surface + " -3 12": 23} {
		table, err = DecodeReports(told, []byte(text))
		require.NoError(t, err)
		assert.Len(t, table.Columns, columns)
		assert.Equal(t, []float64{27, 23}, []float64{table.Column("temperature").Numbers[0], table.Column("dew_point").Numbers[0]})
	}
}

func TestBadTextStationsNameTheirCause(t *testing.T) {
	for cause, text := range map[string]string{
		"cut off, or some stations lack a value": strings.TrimSuffix(generalText, " 1"),
		"need only 25":                           generalText + " 2",
		`line 5: station "54511"`:                strings.Replace(generalText, "116.47 39.80", "39.80 116.47", 1),
		"type diamond 14":                        "diamond 14 fronts",
	} {
		require.True(t, RecogniseReports([]byte(text)))
		_, err := DecodeReports(told, []byte(text))
		assert.ErrorContains(t, err, cause)
	}
}
