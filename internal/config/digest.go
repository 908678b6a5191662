package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"reflect"

	"github.com/tidemark/tidemark/internal/brake"
)

// Digest is equal for two rules that say the same, however they were written or made. Keys with a
// zero value are left out, so that a release which adds a key changes no digest.
func Digest[R TTLRule | Sweep | External](rule *R) string {
	return digest(rule, reflect.ValueOf(*rule).FieldByName("Limits").Interface().(brake.Limits).Strict)
}

func digest[R TTLRule | Sweep | External](rule *R, strict bool) string {
	hash := sha256.New()
	writeValue(hash, reflect.ValueOf(rule))
	if strict {
		fmt.Fprint(hash, StrictBrake)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func writeValue(w io.Writer, value reflect.Value) {
	switch value = reflect.Indirect(value); {
	case len(fields(value.Type())) > 0:
		for _, field := range fields(value.Type()) {
			if inner := value.FieldByIndex(field.Index); !inner.IsZero() {
				fmt.Fprintf(w, "%s(", field.Tag.Get("yaml"))
				writeValue(w, inner)
				fmt.Fprint(w, ")")
			}
		}
	case value.Kind() == reflect.Slice:
		for i := range value.Len() {
			writeValue(w, value.Index(i))
			fmt.Fprint(w, ",")
		}
	default: // A type that is compiled from text prints that text.
		fmt.Fprintf(w, "%q", fmt.Sprint(value.Interface()))
	}
}

func hash(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, parts...))
	return hex.EncodeToString(sum[:8])
}
