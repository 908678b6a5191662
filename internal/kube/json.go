package kube

import (
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Every object and review passes through here, so this is encoding/json/v2, which reads in one pass.
// It is as lenient as the API server: one odd object must not break the list that it is in.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Unmarshal reads JSON into a struct. Its error may quote the input.
func Unmarshal(raw []byte, into any) error { return json.Unmarshal(raw, into, lenient) }

// stream reads JSON a value at a time.
type stream struct{ *jsontext.Decoder }

func newStream(r io.Reader) stream { return stream{jsontext.NewDecoder(r, lenient)} }

func (s stream) decode(into any) error { return json.UnmarshalDecode(s.Decoder, into) }
