package column

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"
)

// The encoder may change its choices, but these bytes must always read the same.

func unhex(t *testing.T, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestStoredInts(t *testing.T) {
	for _, c := range []struct {
		name, stored string
		want         []int64
	}{
		{"uniform", "40 0e", []int64{7, 7, 7}},
		{"steady steps with a divisor", "21 d00f 14 02", []int64{1000, 1010, 1020, 1030}},
		{"packed", "04 0a 02 02 12", []int64{5, 8, 6, 7}},
		{"second order with zigzag", "16 00 04 01 01", []int64{0, 1, 4, 9}},
		{"sparse", "0c 00 00 01 4006 4012", []int64{0, 0, 0, 0, 9, 0, 0, 0, 0}},
		{"Huffman", "08 00 00 1307b0b70164da9601696c1a9bc6a6b1696c1a0b025505", slices.Repeat([]int64{0, 1, 0, 2, 0, 0, 1, 21}, 6)},
	} {
		t.Run(c.name, func(t *testing.T) { ints.wantDecoded(t, new(Codec), unhex(t, c.stored), c.want) })
	}
}

func TestStoredFloats(t *testing.T) {
	for _, c := range []struct {
		name, stored string
		want         []float64
	}{
		{"decimals", "01 01920302", []float64{20.1, 20.2, 20.3}},
		{"corrected decimals", "21 4006 010002", []float64{0.3, 0.30000000000000004}},
		{"bits", "40 4002", []float64{5e-324}},
		{"dictionary", "41 02 01210a1402 0400000103", []float64{0.5, 1.5, 1.5, 0.5}},
	} {
		t.Run(c.name, func(t *testing.T) { floats.wantDecoded(t, new(Codec), unhex(t, c.stored), c.want) })
	}
}

func TestMalformedFloatsAreRefused(t *testing.T) {
	for name, stored := range map[string]string{
		"too many places":           "17 4000",
		"unknown form":              "42 4000",
		"third order":               "00 030000",
		"unknown header bit":        "00 800000",
		"65 bits wide":              "00 040000 41" + strings.Repeat("00", 33),
		"sparse gap past the end":   "00 0c0000 01 4008 4002",
		"index past the dictionary": "41 01 004000 4002",
		"dictionary of dictionary":  "41 01 41 01 004000 4000 4000",
	} {
		if got, err := floats.decode(new(Codec), unhex(t, stored), 5); err == nil {
			t.Errorf("%s: read %v", name, got)
		}
	}
}
