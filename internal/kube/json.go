package kube

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Every object and review passes through here, so this is encoding/json/v2, which reads in one pass.
// It is as lenient as the API server: one odd object must not break the list that it is in.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Unmarshal reads JSON into a struct. Its error may quote the input.
func Unmarshal(raw []byte, into any) error { return json.Unmarshal(raw, into, lenient) }

type stream struct{ *jsontext.Decoder }

func newStream(r io.Reader) stream { return stream{jsontext.NewDecoder(r, lenient)} }

// readAhead is for long answers. HTTP/2 acknowledges each read of over 4 KiB, which costs both sides a system call.
func readAhead(body io.Reader) io.Reader { return bufio.NewReaderSize(body, 32<<10) }

// members are the top-level fields of an object. Most readers want one or two, and need not pass over the others again.
type members map[string]jsontext.Value

// skipped passes over a large value faster than the decoder does over that of an unknown field.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

func (s stream) decode(into any) error { return json.UnmarshalDecode(s.Decoder, into) }

func (s stream) expect(kind jsontext.Kind) error {
	token, err := s.ReadToken()
	if err == nil && token.Kind() != kind {
		err = fmt.Errorf("expected %v", kind)
	}
	return err
}

const (
	// MaxPartBytes bounds the memory of what Part decodes. JSON of many small maps takes forty times its size.
	MaxPartBytes = 16 << 20
	// About what Go needs for a map and for any other value, besides text.
	mapBytes, valueBytes = 320, 32
)

// ErrPartTooLarge means that the fields asked for pass MaxPartBytes.
var ErrPartTooLarge = fmt.Errorf("reads fields that would take over %d MiB of memory; read fewer, or make the object smaller", MaxPartBytes>>20)

// Content is the whole object, for expressions. It is decoded once and shared: do not change it.
func (o *Object) Content() (_ map[string]any, err error) {
	if o.content == nil {
		o.content, err = o.part(everything, math.MaxInt)
	}
	return o.content, err
}

// Part is Content with only some fields, each given by the keys that lead to it, and the maps around them.
func (o *Object) Part(fields ...[]string) (map[string]any, error) {
	return o.part(fields, MaxPartBytes)
}

func (o *Object) part(fields [][]string, maxBytes int) (_ map[string]any, err error) {
	p, content := partDecoder{maxBytes: maxBytes}, map[string]any{}
	for key, value := range o.members {
		if within := below(fields, key); within != nil {
			p.stream = newStream(bytes.NewBuffer(value))
			if content[key], err = p.value(within); err != nil {
				return nil, err
			}
		}
	}
	// Items of a list lack their type, and an expression must not see that difference.
	if o.resource.Kind != "" {
		content["apiVersion"], content["kind"] = o.resource.APIVersion(), o.resource.Kind
	}
	return content, nil
}

type partDecoder struct {
	stream
	bytes, maxBytes int
}

// everything is the one field that has no keys.
var everything = [][]string{nil}

func (p *partDecoder) value(fields [][]string) (any, error) {
	token, err := p.ReadToken()
	if p.bytes += valueBytes; err == nil && p.bytes > p.maxBytes {
		err = ErrPartTooLarge
	}
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return p.mapping(fields)
	case '[':
		return p.items()
	case '"':
		text := token.String()
		p.bytes += len(text)
		return text, nil
	case '0':
		if whole, err := strconv.ParseInt(token.String(), 10, 64); err == nil {
			return whole, nil
		}
		if fraction, err := strconv.ParseFloat(token.String(), 64); err == nil {
			return fraction, nil
		}
		return nil, errors.New("a number in the object is out of range")
	case 'n':
		return nil, nil //nolint:nilnil // That is JSON's null.
	}
	return token.Bool(), nil
}

func (p *partDecoder) mapping(fields [][]string) (map[string]any, error) {
	mapping := map[string]any{}
	for p.bytes += mapBytes; p.PeekKind() != '}'; {
		token, err := p.ReadToken()
		if err != nil {
			return nil, err
		}
		key := token.String()
		if within := below(fields, key); within == nil {
			_, err = p.ReadValue() // It is faster than SkipValue.
		} else {
			p.bytes += valueBytes + len(key)
			mapping[key], err = p.value(within)
		}
		if err != nil {
			return nil, err
		}
	}
	return mapping, p.expect('}')
}

// below returns what some fields ask for under a key.
func below(fields [][]string, key string) (within [][]string) {
	for _, field := range fields {
		if len(field) == 0 {
			return everything
		} else if field[0] == key {
			within = append(within, field[1:])
		}
	}
	return within
}

func (p *partDecoder) items() ([]any, error) {
	items := []any{}
	for p.PeekKind() != ']' {
		item, err := p.value(everything)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, p.expect(']')
}

// Texts visits each string of the object, with the keys that lead to it. A key is visited too, as the end of its own path.
// The path is valid only during the call.
func (o *Object) Texts(visit func(path []string, text string, isKey bool)) error {
	var path []string
	for s := newStream(bytes.NewBuffer(o.JSON())); ; {
		within, read := s.StackIndex(s.StackDepth())
		token, err := s.ReadToken()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch token.Kind() {
		case '{':
			path = append(path, "")
		case '}':
			path = path[:len(path)-1]
		case '"':
			text, isKey := token.String(), within == '{' && read%2 == 0
			if isKey {
				path[len(path)-1] = text
			}
			visit(path, text, isKey)
		}
	}
}
