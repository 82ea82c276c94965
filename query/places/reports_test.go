package places

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"isotach/fault"
	"isotach/field"
	"isotach/station"
)

func readReports(text string, options ReportOptions) (tables []*station.Table, err error) {
	for table, err := range ReadReports(strings.NewReader(text), options) {
		if err != nil {
			return nil, err
		}
		tables = append(tables, table.Table)
	}
	return tables, nil
}

const cleanReports = `id,name,lat,lon,time,t (degC),weather
01009,"Karl XII, island",80.65,25.01,2027-01-31 12:00,-12.5,snow
57494,Wuhan,30.6,114.05,2027-01-31 12:00,,
`

func TestReportsAsPeopleSaveThem(t *testing.T) {
	const expected = `[&{[2027-01-31T12:00:00Z 2027-01-31T12:00:00Z] [01009 57494] [80.65 30.6] [25.01 114.05] [] ` +
		`[{{name  true} [] [Karl XII, island Wuhan]} {{t degC false} [-12.5 NaN] []} {{weather  true} [] [snow ]}] }]`
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanReports)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":      cleanReports,
		"marked":     "\uFEFF" + cleanReports,
		"UTF-16":     wide,
		"titled":     "Reports, January\n\n" + cleanReports,
		"empty rows": strings.ReplaceAll(cleanReports, "\n", "\r\n,,,,,,\r\n\r\n"),
		"full width": strings.NewReplacer("-12.5", "－１２．５", "80.65", "８０．６５").Replace(cleanReports),
		"no units":   strings.Replace(cleanReports, "\n", "\n,,-,-,,-,\n", 1),
		"Mac":        strings.ReplaceAll(cleanReports, "\n", "\r"),
		"German": "Station;Name;LAT;Lon;Date;Time;T [degC];WEATHER\n" +
			"01009;Karl XII, island;80,65;25,01;31.01.2027;12:00;-12,5;snow\n57494;Wuhan;30,6;114,05;31.01.2027;12:00;NA;\n",
		"pandas": "\tName\tID\tLatitude（°N）\tLongitude\tDatetime\tt（degC）\tweather\n" +
			"0\tKarl XII, island\t01009\t80.65\t25.01\t2027-01-31T20:00+08:00\t-12.5\tsnow\n1\tWuhan\t57494\t30.6\t114.05\t2027-01-31T12:00Z\tnan\t\n",
	} {
		require.True(t, LooksLikeReports([]byte(text)), name)
		tables, err := readReports(text, ReportOptions{})
		require.NoError(t, err, name)
		require.Equal(t, expected, "[&"+fmt.Sprint(*tables[0])+"]", name)
	}
	require.False(t, LooksLikeReports([]byte("GRIB\x00\x00 lat,lon")))
}

func TestTimesInAnyColumns(t *testing.T) {
	for heading, cells := range map[string]string{
		"valid":                      "2026-03-21 09:00",
		"valid(UTC)":                 "2026-03-21 09:00",
		"obs_time":                   "2026-03-21T17:00+08:00",
		"MESS_DATUM":                 "2026032109",
		"观测时间":                       "2026年3月21日 09:00",
		"date,hour":                  "2026-03-21,9",
		"Date,Time":                  "20260321,900",
		"day,time":                   "2026-03-21,9:00",
		"Year,Mon,Day,Hour":          "2026,3,21,9",
		"year,month,day,hour,minute": "2026,03,21,09,0",
		"year,month,day,time":        "2026,3,21,09:00",
	} {
		tables, err := readReports("station,lat,lon,"+heading+",t\nDSM,41.5,-93.6,"+cells+",7\n", ReportOptions{})
		require.NoError(t, err, heading)
		require.Equal(t, "[2026-03-21T09:00:00Z] [{{t  false} [7] []}]", fmt.Sprint(tables[0].Time, tables[0].Columns), heading)
	}
	tables, err := readReports("id,lat,lon,date,time,valid\na,1,2,2026-03-21,30,1\na,1,2,2026-03-21,2400,0\n", ReportOptions{})
	require.NoError(t, err)
	require.Equal(t, "[2026-03-21T00:30:00Z 2026-03-22T00:00:00Z] [{{valid  false} [1 0] []}]", fmt.Sprint(tables[0].Time, tables[0].Columns))
}

func TestMarksOfMissingValuesAndTraces(t *testing.T) {
	for _, mark := range []string{"M", "MM", "missing", "***", "////", "—", ".", "X"} {
		tables, err := readReports("id,lat,lon,time,t,p01i\na,1,2,2026-03-21,"+mark+",T\nb,1,2,2026-03-21,5,"+mark+"\n", ReportOptions{Missing: []string{"X"}})
		require.NoError(t, err, mark)
		require.Equal(t, "[{{t  false} [NaN 5] []} {{p01i  false} [0 NaN] []}]", fmt.Sprint(tables[0].Columns), mark)
	}
}

func TestARowOfUnits(t *testing.T) {
	const header, row = "station,time,latitude,longitude,t,sky\n", "a,2026-03-21 09:00,1,2,7,CLR\n"
	for _, units := range []string{",UTC,degrees_north,degrees_east,degC,\n", "#,yyyy-mm-dd,[°N],[°E],[degC],code\n", "Units,,,,(degC),-\n"} {
		tables, err := readReports(header+units+row+header+units+row, ReportOptions{})
		require.NoError(t, err, units)
		require.Equal(t, "[{{t degC false} [7 7] []} {{sky  true} [] [CLR CLR]}]", fmt.Sprint(tables[0].Columns), units)
	}
	for rest, message := range map[string]string{
		",CET,deg,deg,K,\n" + row:                             "--timezone",
		",,deg,deg,K,\n" + row + header + ",,deg,deg,degC,\n": "other units",
		"a,2026-03-21 09:00,,,7,CLR\n" + row:                  "line 2, latitude: the value is missing",
	} {
		_, err := readReports(header+rest, ReportOptions{})
		require.ErrorContains(t, err, message, rest)
	}
}

func TestObservationsRefuseWhatWouldBeScoredWrongly(t *testing.T) {
	for rest, message := range map[string]string{"deg,deg,,degC\n1,2,2026-03-21,7": "row of units", "1,2,2026-03-21,-9999": "code for a missing value"} {
		_, err := ReadObservations(strings.NewReader("lat,lon,valid,t2m\n" + rest))
		require.ErrorContains(t, err, message)
	}
}

func TestReportsThatAreRefused(t *testing.T) {
	const header = "id,lat,lon,time,t\n"
	for text, message := range map[string]string{
		header:                                              "there are no rows",
		"lat,lon,time\n1,2,2027-01-01\n":                    "a column called id",
		"id,lat,lon\na,1,2\n":                               "--run",
		header + ",1,2,2027-01-01,3\n":                      "line 2, id: the value is missing",
		header + "a,1,2,01/02/2027,3\n":                     "day or the month first",
		header + "a,1,2,2027-01-01,\"1,234\"":               "thousands or decimals",
		header + "a,1,2,2027-01-01,3\nb,1,2,2027-01-01,T\n": `line 3, t: "T" is not a number; leave it empty`,
		header + "a,1,2,2027-01-01,9007199254740993\n":      "too many digits",
		"id,lat,lon,time (local)\na,1,2,2027-01-01\n":       "--timezone",
		"id,lat,lon,time,T,t (K)\na,1,2,2027-01-01,1,2\n":   "both be the element t",
		"id,lat,lon,time,name\na,1,2,2027-01-01,K\xf6ln\n":  "not UTF-8",
	} {
		_, err := readReports(text, ReportOptions{})
		require.ErrorContains(t, err, message, text)
		require.Equal(t, fault.Invalid, fault.KindOf(err), text)
	}
}

func TestOptionsSayWhatAFileDoesNot(t *testing.T) {
	tables, err := readReports("id,lat,lon,time,zip,level\na,1,2,1970-01-01 08:00,01067,850\nb,1,2,1970-01-01 08:00Z,,\n",
		ReportOptions{Zone: time.FixedZone("", 8*3600), Text: []string{"ZIP"}})
	require.NoError(t, err)
	require.Equal(t, "[1970-01-01T00:00:00Z 1970-01-01T08:00:00Z] [01067 ] [850 NaN]", fmt.Sprint(tables[0].Time, tables[0].Columns[0].Texts, tables[0].Level))
	tables, err = readReports("id,lat,lon\na,1,2\n", ReportOptions{Time: new(field.Time(60))})
	require.NoError(t, err)
	require.Equal(t, []field.Time{60}, tables[0].Time)
}

func TestALongFileComesInParts(t *testing.T) {
	var text strings.Builder
	text.WriteString("A title\r\nid;lat;lon;time;note;n\r\n0;1,5;2;31/01/2027;first;0\r\n")
	rows, note := 1, strings.Repeat("two\r\nlines ", 2)+strings.Repeat("x", 200)
	for ; text.Len() < 2*reportChunk+1000; rows++ {
		fmt.Fprintf(&text, "%d;1;2;01/02/2027;\"%s\";%[1]d,125\r\n", rows, note)
	}
	tables, err := readReports(text.String(), ReportOptions{})
	require.NoError(t, err)
	require.Len(t, tables, 3)
	require.Equal(t, rows, tables[0].Len()+tables[1].Len()+tables[2].Len())
	last := tables[2].Slice(tables[2].Len()-1, tables[2].Len())
	require.Equal(t, []any{"2027-02-01T00:00:00Z", float64(rows) - 0.875}, []any{last.Time[0].String(), last.Columns[1].Numbers[0]})

	_, err = readReports(text.String()+"z;1;2;01/02/2027;;oops\r\n", ReportOptions{})
	require.ErrorContains(t, err, fmt.Sprintf("line %d, n:", strings.Count(text.String(), "\n")+1))
}

func FuzzReadReports(f *testing.F) {
	f.Add(cleanReports)
	f.Add("Station;LAT;Lon;Date;Time;level;T\n01;80,65;25,01;31.01.2027;12:00;850;1.234,5\n")
	f.Fuzz(func(t *testing.T, text string) {
		tables, err := readReports(text, ReportOptions{Zone: time.UTC})
		for i := 0; err == nil && i < len(tables); i++ {
			_, err = tables[i].Tidy()
		}
		require.NotEqual(t, fault.Internal, fault.KindOf(err), err)
	})
}
