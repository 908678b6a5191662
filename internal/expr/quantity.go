package expr

import (
	"errors"
	"strconv"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"k8s.io/apiserver/pkg/cel/library"
)

// AbsurdQuantity reports whether text is too long, or has too large an exponent, to be read as a
// quantity. Parsing and arithmetic expand an exponent into digits, which for 1e-999999999 takes hours.
func AbsurdQuantity(text string) bool {
	const maxText, maxExponent = 64, 99
	i := strings.IndexAny(text, "eE")
	if len(text) > maxText || i < 0 {
		return len(text) > maxText
	}
	exponent, err := strconv.Atoi(text[i+1:])
	return errors.Is(err, strconv.ErrRange) || exponent > maxExponent || exponent < -maxExponent
}

// quantities is Kubernetes' quantity library, for which absurd text is no quantity.
// The cost limit cannot see the time that such text takes.
type quantities struct{}

func (quantities) ProgramOptions() []cel.ProgramOption { return nil }

func (quantities) CompileOptions() []cel.EnvOption {
	const screen = "@screenQuantity"
	screened := func(function string) cel.Macro {
		return cel.GlobalMacro(function, 1, func(f cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
			return f.NewCall(function, f.NewCall(screen, args...)), nil
		})
	}
	return []cel.EnvOption{
		library.Quantity(),
		cel.Function(screen, cel.Overload("screen_quantity", []*cel.Type{cel.DynType}, cel.DynType, cel.UnaryBinding(func(value ref.Val) ref.Val {
			if text, ok := value.(types.String); ok && AbsurdQuantity(string(text)) {
				return types.String("out of range")
			}
			return value
		}))),
		cel.Macros(screened("quantity"), screened("isQuantity")),
	}
}
