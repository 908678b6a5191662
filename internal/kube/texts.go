package kube

import (
	"bytes"
	"errors"
	"io"
)

// Texts visits each string of the object, with the keys that lead to it. A key is visited too, as the end of its own path.
// The path is valid only during the call.
func (o *Object) Texts(visit func(path []string, text string, isKey bool)) error {
	var path []string
	for s := newStream(bytes.NewBuffer(o.raw)); ; {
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
