package influx

import (
	"bytes"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/influxdata/line-protocol/v2/lineprotocol"

	"github.com/redoubt/redoubt/internal/front/ingest"
	"github.com/redoubt/redoubt/internal/ops/demo"
	"github.com/redoubt/redoubt/series"
)

var now = time.UnixMicro(77)

var decodings = []struct{ body, want string }{
	{"m value=1", "m 77 1"},
	{"a value=1 5000\nb value=-2.25 5000\nc value=7i 5000\nd value=-0 5000\n", "a 5 1; b 5 -2.25; c 5 7; d 5 -0"},
	{"a value=1 5000\nb value=1.5i 5000\nc value=1e3 5000\nd value=2 50000\n", "a 5 1; c 5 1000; d 50 2; line 2"},
	{"a value=1 5000\nb value=2,x=3 5000\nc value=0.1234567890123456789 5000\nd value=1.2.3 5000\n", "a 5 1; b 5 2; b_x 5 3; c 5 0.12345678901234568; line 4"},
	{"\ufeff \tm,b=2,a=1  x=-1.5e3,y=F  5000 \r\n\r\n# it's \"a=\"\r\nm value=.5 6000", `m_x{a="1",b="2"} 5 -1500; m_y{a="1",b="2"} 5 0; m 6 0.5`},
	{`a\ b\,c=d,t\ \=1=v\,\ \x f\ \=\,=1`, `{"a b,c=d_f =,","t =1"="v, \\x"} 77 1`},
	{`m,t="a x=1,y"=2`, `m_x{t="\"a"} 77 1; {"m_y\"",t="\"a"} 77 2`},
	{"m s=\"a\nfake value=9\n\\\" b=\\\\\",x=1\nm y=2", "m_x 77 1; m_y 77 2"},
	{"m bad=?,s=\"a\nfake value=9\n\"\nm y=2", "m_y 77 2; line 1"},
	{"m x=1\nm s=\"open\nm y=2", "m_x 77 1; line 2"},
	{"m a=9007199254740992i,b=-9223372036854775808i,c=18446744073709549568u", "m_a 77 9.007199254740992e+15; m_b 77 -9.223372036854776e+18; m_c 77 1.844674407370955e+19"},
	{"m a=-9007199254740993i\nm b=18446744073709551615u", "m_a 77 -9.007199254740992e+15; m_b 77 1.8446744073709552e+19"},
	{"CREATE DATABASE a WITH NAME autogen\nup,__name__=up value=1\nCREATE x=2", "up 77 1; CREATE_x 77 2"},
	{"m\nm \nm x\nm x=\nm =1\nm x=1,\n,t=1 x=1\nm, x=1\nm,t x=1\nm,t= x=1", "line 1; line 2; line 3; line 4; line 5; line 6; line 7; line 8; line 9; line 10"},
	{"m x=NaN\nm x=-Inf\nm x=1e999\nm x=1.5i\nm x=-1u\nm x=tru\nm x=21,5\nm x=\"a\"b", "line 1; line 2; line 3; line 4; line 5; line 6; line 7; line 8"},
	{"m x=1 1.5\nm x=1 1 2\nm x=1 9223372036854775808\nm x=1 y=2", "line 1; line 2; line 3; line 4"},
	{"m,a=1,a=2 x=1\nm,__name__=n x=1\nm,t=\xff x=1\nm\x00 x=1\nm,t=" + strings.Repeat("v", 20_000) + " x=1", "line 1; line 2; line 3; line 4; line 5"},
}

func TestDecode(t *testing.T) {
	receiver := ingest.NewReceiver("test", Config{})
	for _, test := range slices.Concat(decodings, decodings) { // The second time, the series are known.
		batch := receiver.NewBatch(t.Context())
		_ = newDecoder(batch, "", time.Nanosecond, now).decode([]byte(test.body))
		var got []string
		for _, s := range batch.Samples() {
			got = append(got, fmt.Sprintf("%s %d %v", s.Series, s.Time, s.Value))
		}
		for _, line := range batch.Omitted().Origins {
			got = append(got, fmt.Sprint("line ", line))
		}
		if got := strings.Join(got, "; "); got != test.want {
			t.Errorf("%.200q\n got %s\nwant %s", test.body, got, test.want)
		}
		batch.Release()
	}
}

func TestPlainNumbersAreTheNearestFloats(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		text := strconv.FormatInt(r.Int64N(2e15)>>r.IntN(50)-1e3, 10)
		if point := r.IntN(len(text)); point > 1 {
			text = text[:point] + "." + text[point:]
		}
		want, _ := strconv.ParseFloat(text, 64)
		got, size := plainNumber([]byte(text))
		if size == 0 && len(text) <= 15 || size > 0 && (size != len(text) || got != want) {
			t.Fatalf("%s is read as %v, from %d bytes", text, got, size)
		}
	}
}

// expected reads a body with the library alone. It fails at the first thing wrong.
func expected(body []byte) (samples []series.Sample, ok bool) {
	for d := lineprotocol.NewDecoderWithBytes(bytes.Clone(body)); d.Next(); {
		text, err := d.Measurement()
		measurement, tags, first := string(text), map[string]string{}, len(samples)
		for err == nil {
			var tag, value []byte
			tag, value, err = d.NextTag()
			if tag == nil {
				break
			} else if tags[string(tag)] != "" {
				return nil, false
			}
			tags[string(tag)] = string(value)
		}
		for fields := 0; ; fields++ {
			field, value, fieldErr := d.NextField()
			if err != nil || fieldErr != nil || field == nil && fields == 0 {
				return nil, false
			}
			if field == nil {
				break
			} else if value.Kind() == lineprotocol.String {
				continue
			}
			name := measurement + "_" + string(field)
			if string(field) == "value" {
				name = measurement
			}
			digits := strings.NewReplacer("true", "1", "false", "0").Replace(fmt.Sprint(value.Interface()))
			exact, _ := new(big.Rat).SetString(digits)
			number, _ := exact.Float64()
			id, err := series.NewID(name, tags)
			if err != nil {
				return nil, false
			}
			samples = append(samples, series.Sample{Series: id, Value: number})
		}
		at, err := d.Time(lineprotocol.Nanosecond, now)
		if err != nil {
			return nil, false
		}
		for i := first; i < len(samples); i++ {
			samples[i].Time = series.At(at)
		}
	}
	return samples, true
}

func FuzzDecode(f *testing.F) {
	for _, test := range decodings[:len(decodings)-1] {
		f.Add([]byte(test.body))
	}
	receiver := ingest.NewReceiver("fuzz", Config{})
	f.Fuzz(func(t *testing.T, body []byte) {
		batch := receiver.NewBatch(t.Context())
		defer batch.Release()
		_ = newDecoder(batch, "", time.Nanosecond, now).decode(body)
		got := batch.Samples()
		if slices.ContainsFunc(got, func(s series.Sample) bool { return s.Series == series.ID{} }) {
			t.Fatalf("a sample has no series: %v", got)
		}
		// The library takes a byte order mark for part of a name.
		want, ok := expected(bytes.TrimPrefix(body, []byte("\ufeff")))
		if ok && len(body) < maxNumberBytes && (batch.Omitted().Total() > 0 || !slices.Equal(got, want)) {
			t.Fatalf("got %v and %v, want %v", got, batch.Omitted().Examples, want)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	var body []byte
	for _, sample := range demo.NewWorkload(1000, 1e15).Next() {
		body = append(body, sample.Series.Name()...)
		for label, value := range sample.Series.Labels() {
			body = fmt.Appendf(body, ",%s=%s", label, value)
		}
		body = fmt.Appendf(body, " value=%v %d\n", sample.Value, sample.Time*1000)
	}
	b.Run("split", func(b *testing.B) {
		receiver := ingest.NewReceiver("bench", Config{})
		for b.Loop() {
			batch := receiver.NewBatch(b.Context())
			_ = newDecoder(batch, "", time.Nanosecond, now).decode(body)
			batch.Release()
		}
	})
	b.Run("library", func(b *testing.B) {
		for b.Loop() {
			for d := lineprotocol.NewDecoderWithBytes(body); d.Next(); {
				_, _, _ = d.NextField()
				_, _ = d.Time(lineprotocol.Nanosecond, now)
			}
		}
	})
}
