package station

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
)

func tableOf(values ...float64) *Table {
	t := &Table{Time: make([]field.Time, len(values)), Lat: make([]float64, len(values)), Lon: make([]float64, len(values))}
	names := Column{Element: Element{Name: "name", Text: true}}
	for i := range values {
		t.ID, names.Texts = append(t.ID, fmt.Sprintf("%05d", i)), append(names.Texts, []string{"", "武汉", "x"}[i%3])
	}
	t.Columns = []Column{{Element: Element{Name: "t"}, Numbers: values}, names}
	return t
}

func TestNumbersComeBackBitForBit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	kinds := []func() float64{
		func() float64 { return math.Float64frombits(random.Uint64() &^ (1 << 52)) },
		func() float64 { return float64(float32(random.NormFloat64())) },
		func() float64 { return float64(random.Int64() >> random.IntN(64)) },
		func() float64 { return float64(random.IntN(9999)-5000) / 10 },
		func() float64 { return float64(random.Int64N(1<<52)-1<<51) / 1e8 },
		math.NaN,
	}
	for round := range 120 {
		values := make([]float64, 1+random.IntN(600)>>(round%7))
		for i := range values {
			if values[i] = kinds[round%len(kinds)](); random.IntN(9) == 0 {
				values[i] = []float64{math.NaN(), math.Copysign(0, -1), 0}[random.IntN(3)]
			}
		}
		table := tableOf(values...)
		blocks, _ := Encode(table)
		back, err := Decode(blocks, 0, Selection{})
		require.NoError(t, err)
		require.Equal(t, table.ID, back.ID)
		for row, v := range values {
			require.Equal(t, !math.IsNaN(v), back.Columns[0].Has(row))
			require.True(t, math.IsNaN(v) || math.Float64bits(v) == math.Float64bits(back.Columns[0].Numbers[row]), "%v", v)
			require.True(t, row%3 == 0 && !back.Columns[1].Has(row) || table.Columns[1].Texts[row] == back.Columns[1].Texts[row])
		}
	}
}

func TestOneStationIsReadFromItsOwnBlocks(t *testing.T) {
	table := tableOf(make([]float64, 1000)...)
	blocks, index := Encode(table)
	for _, id := range append(table.ID, "", "00255x", "z") {
		numbers := index.Blocks([]string{id})
		require.LessOrEqual(t, len(numbers), 2)
		var some [][]byte
		for _, number := range numbers {
			some = append(some, blocks[number])
		}
		found, err := Decode(some, 0, Selection{IDs: []string{id}})
		require.NoError(t, err)
		require.Equal(t, slices.DeleteFunc(slices.Clone(table.ID), func(other string) bool { return other != id }), found.ID)
	}
}

func FuzzDecode(f *testing.F) {
	for _, values := range [][]float64{{1.5, math.NaN(), -7}, {math.Pi, 1}, {float64(float32(0.1))}} {
		blocks, index := Encode(tableOf(values...))
		f.Add(blocks[0], string(index))
	}
	f.Fuzz(func(t *testing.T, block []byte, index string) {
		Index(index).Blocks([]string{"00001"})
		for _, wanted := range []Selection{{}, {IDs: []string{"00001", "00002"}, Elements: []string{"name"}}} {
			if table, err := Decode([][]byte{block, block}, 0, wanted); err != nil {
				require.Equal(t, fault.Corrupt, fault.KindOf(err))
			} else {
				require.Len(t, table.Lat, table.Len())
			}
		}
	})
}

func TestTidyNamesWhatIsWrong(t *testing.T) {
	for message, spoil := range map[string]func(*Table){
		"it has no id":            func(t *Table) { t.ID[1] = "" },
		"its latitude is missing": func(t *Table) { t.Lat[1] = math.NaN() },
		"its t is infinite":       func(t *Table) { t.Columns[0].Numbers[0] = math.Inf(1) },
		"are taken":               func(t *Table) { t.Columns[0].Name = "Level" },
		"the same name":           func(t *Table) { t.Columns[0].Name = "NAME" },
		"differ in length":        func(t *Table) { t.Lon = nil },
		`the t of station "00000" at 1970-01-01T00:00:00Z is both 1 and 2`: func(t *Table) { t.ID[1] = t.ID[0] },
	} {
		table := tableOf(1, 2)
		spoil(table)
		_, err := table.Tidy()
		require.ErrorContains(t, err, message)
	}
}

func TestAnElementKeepsItsTypeAndUnits(t *testing.T) {
	of := func(e Element, blank ...string) Schema { return Schema{Elements: []Element{e}, Blank: blank} }
	number, text := of(Element{Name: "a", Units: "K"}), of(Element{Name: "a", Text: true})
	for _, other := range []Schema{text, of(Element{Name: "a", Units: "degC"})} {
		_, err := number.Union(other)
		require.Equal(t, fault.Conflict, fault.KindOf(err))
	}
	blank := of(Element{Name: "a"}, "a")
	for _, pair := range [][2]Schema{{blank, text}, {text, blank}} {
		union, err := pair[0].Union(pair[1])
		require.NoError(t, err)
		require.True(t, union.Equal(text))
	}
}
