package server

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"reflect"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/redoubt/redoubt/internal/base/budget"
	"github.com/redoubt/redoubt/internal/base/fault"
)

const (
	maxJSONBody = 16 << 20
	// maxElement bounds one element of a list. A point with the longest labels, all escaped, is a tenth of it.
	maxElement = 256 << 10
	// maxTokens bounds one object. A check of the most values has four tokens for each, at worst.
	maxTokens = 4*maxCheckBatch + 100

	// chunkBytes is how much of a body is decoded in one turn. The first needs none.
	chunkBytes = 64 << 10
	// textCopies is how often text is in memory while it is decoded: in buffers that grow by doubling, and as values.
	textCopies = 6
)

var errBodyTooLarge = fault.Newf(fault.ErrTooLarge, "the body is larger than %s; split it, or use import", humanize.IBytes(maxJSONBody))

// jsonBody is a request's body on its way to a decoder.
type jsonBody struct {
	*bufio.Reader
	source *chunkReader
}

// openJSON returns the body from its first character on, or io.EOF if it has none. The
// caller must close it, and wait for nothing else until then.
func (e *Exchange) openJSON() (body jsonBody, first byte, err error) {
	if e.r.ContentLength > maxJSONBody {
		return body, 0, errBodyTooLarge
	}
	account := budget.Of(e.r.Context())
	body.source = &chunkReader{ctx: e.r.Context(), account: account, text: account.Meter(), body: http.MaxBytesReader(e.w, e.r.Body, maxJSONBody)}
	size := chunkBytes
	if e.r.ContentLength >= 0 {
		size = min(size, int(e.r.ContentLength))
	}
	// The decoder would replace bad bytes, and so merge series.
	body.Reader = bufio.NewReaderSize(transform.NewReader(bufio.NewReaderSize(body.source, size), encoding.UTF8Validator), min(size, 4<<10))
	for {
		c, err := body.ReadByte()
		if err != nil {
			body.close()
			return body, 0, err
		}
		if !unicode.IsSpace(rune(c)) {
			return body, c, body.UnreadByte()
		}
		body.source.decoded++
	}
}

func (b jsonBody) close() { b.source.endTurn() }

// chunkReader charges a request for the text that awaits decoding, and has it wait for a
// turn with each chunk. It holds no turn while it waits for the network.
type chunkReader struct {
	ctx     context.Context
	account *budget.Account
	text    *budget.Meter
	body    io.Reader
	hasTurn bool
	// Of the bytes read, the decoder is done with those decoded.
	read, decoded int
	// most, if not zero, bounds the others.
	most int
}

func (c *chunkReader) Read(p []byte) (int, error) {
	c.endTurn()
	if c.most > 0 && c.read-c.decoded > c.most+chunkBytes {
		return 0, fault.Newf(fault.ErrTooLarge, "it is longer than %s", humanize.IBytes(uint64(c.most)))
	}
	n, err := c.body.Read(p)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return 0, errBodyTooLarge
	} else if err != nil && !errors.Is(err, io.EOF) {
		return 0, brokenBody(err)
	}
	c.read += n
	if err := c.text.Reach(textCopies * int64(c.read-c.decoded)); err != nil {
		return 0, err
	}
	if c.read > chunkBytes && n > 0 {
		if err := c.account.TakeTurn(c.ctx); err != nil {
			return 0, fault.TryAgainf("the body waited too long behind others (%w); send it again", err)
		}
		c.hasTurn = true
	}
	return n, err
}

func (c *chunkReader) endTurn() {
	if c.hasTurn {
		c.hasTurn = false
		c.account.EndTurn()
	}
}

// readObject reads and decodes a body that is one object. Unless that is needed, no body
// stands for an empty object.
func readObject[T any](e *Exchange, needed bool) (object T, err error) {
	body, _, err := e.openJSON()
	if errors.Is(err, io.EOF) && !needed {
		return object, nil
	} else if err != nil {
		return object, explainJSON[T](err)
	}
	defer body.close()
	return decodeObject[T](body)
}

// decodeObject first counts the object's tokens as they arrive, since each of them
// becomes many times its size.
func decodeObject[T any](body jsonBody) (object T, err error) {
	const tokenBytes = 64
	var text bytes.Buffer
	scanner := json.NewDecoder(io.TeeReader(body, &text))
	scanner.UseNumber()
	tokens := 0
	for ; err == nil; tokens++ {
		if tokens > maxTokens {
			return object, fault.Newf(fault.ErrTooLarge, "the body has too many values, and no route takes more than %d; split it", maxCheckBatch)
		}
		_, err = scanner.Token()
	}
	// The second pass finds any fault in the syntax again, and words it better.
	if _, syntax := errors.AsType[*json.SyntaxError](err); !syntax && !errors.Is(err, io.EOF) {
		return object, explainJSON[T](err)
	}
	if err := body.source.account.Hold(tokenBytes * tokens); err != nil {
		return object, err
	}
	decoder := strictDecoder(&text)
	if err := decoder.Decode(&object); err != nil {
		return object, explainJSON[T](err)
	}
	return object, checkEnd(decoder)
}

// readList yields the elements of a body that is an array of objects, or one alone, as they
// arrive. An error is the last that it yields, and calls an element by noun and its index.
func readList[T any](e *Exchange, noun string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		body, first, err := e.openJSON()
		if err != nil {
			yield(none, explainJSON[T](err))
			return
		}
		defer body.close()
		if first != '[' {
			yield(decodeObject[T](body))
			return
		}
		source, decoder := body.source, strictDecoder(body)
		start := source.decoded
		source.most = maxElement
		_, _ = decoder.Token() // It is the bracket.
		for i := 0; decoder.More(); i++ {
			var element T
			if err := decoder.Decode(&element); err != nil {
				yield(none, fmt.Errorf("%s %d: %w", noun, i, explainJSON[T](err)))
				return
			}
			source.decoded = start + int(decoder.InputOffset())
			if !yield(element, nil) {
				return
			}
		}
		source.most = 0
		if _, err := decoder.Token(); err != nil {
			yield(none, explainJSON[T](err))
		} else if err := checkEnd(decoder); err != nil {
			yield(none, err)
		}
	}
}

func strictDecoder(text io.Reader) *json.Decoder {
	decoder := json.NewDecoder(text)
	decoder.DisallowUnknownFields()
	return decoder
}

func checkEnd(decoder *json.Decoder) error {
	switch _, err := decoder.Token(); {
	case errors.Is(err, fault.ErrInvalid), errors.Is(err, fault.ErrTryAgain):
		return err
	case !errors.Is(err, io.EOF):
		return fault.Invalidf("the body goes on after its JSON value; send one value, or use import for JSON Lines")
	}
	return nil
}

var jsonKinds = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Int: "a whole number", reflect.Map: "an object", reflect.Struct: "an object",
	reflect.Slice: "an array", reflect.Bool: "true or false", reflect.Float64: "a number",
}

// explainJSON rewords an error in decoding a T for someone who cannot see its Go type.
func explainJSON[T any](err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		where := ""
		if wrong.Field != "" {
			where = fmt.Sprintf("%q: ", wrong.Field)
		}
		return fault.Invalidf("%sfound %.40s where %s belongs", where, wrong.Value, jsonKinds[wrong.Type.Kind()])
	}
	if name, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
		var known []string
		for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				known = append(known, name)
			}
		}
		return fault.Invalidf("%.80s is not a field; the fields are %s", name, strings.Join(known, ", "))
	}
	switch {
	case errors.Is(err, fault.ErrInvalid), errors.Is(err, fault.ErrTryAgain):
		return err
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return fault.Invalidf("the body is not UTF-8 text; send JSON, uncompressed")
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fault.Invalidf("the body is empty or ends too soon; send a whole JSON value")
	}
	return fault.Invalidf("the body is not valid JSON: %w", err)
}
