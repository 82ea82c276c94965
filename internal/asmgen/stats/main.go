// Command stats writes the AVX2 and AVX-512 twins of the kernels in query/stats and query/expr.
// Each twin does the operations of its plain Go original, in the same order.
package main

import (
	"flag"

	. "github.com/mmcloughlin/avo/build"
)

//go:generate go run . -pkg stats -out ../../../query/stats/kernels_amd64.s -stubs ../../../query/stats/kernels_amd64.go
//go:generate go run . -pkg expr -out ../../../query/expr/kernels_amd64.s -stubs ../../../query/expr/kernels_amd64.go

func main() {
	flag.Parse()
	ConstraintExpr("!purego")
	forExpr := flag.Lookup("pkg").Value.String() == "expr"
	for _, set := range []*isa{{name: "AVX2", lanes: 8, registers: 16}, {name: "AVX512", lanes: 16, registers: 32}} {
		if forExpr {
			set.operators()
			set.curve()
			continue
		}
		set.moments()
		set.tally()
		set.shares()
		set.flag()
		set.between("linear", false)
		set.between("logarithmic", true)
		set.multiply()
		set.distances()
		set.sort()
		set.combine()
		set.addScaled()
		set.addPresent()
		set.segmentSums()
		set.extreme("minimum", VMINPS, VORPS)
		set.extreme("maximum", VMAXPS, VANDPS)
		if !set.wide() { // their order of addition is that of eight lanes, and their inputs are short
			set.weightedSum()
			set.extremeKeys()
			set.corners()
			set.anyMissing()
		}
	}
	Generate()
}
