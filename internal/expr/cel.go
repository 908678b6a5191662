package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apiserver/pkg/cel/library"
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("object", cel.DynType),
		cel.OptionalTypes(),
		cel.DefaultUTCTimeZone(true),
		cel.CrossTypeNumericComparisons(true),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
		ext.Strings(ext.StringsVersion(2)),
		ext.TwoVarComprehensions(),
		library.Quantity(),
		library.Lists(),
		library.Regex(),
		cel.Macros(screened("quantity"), screened("isQuantity")),
		cel.Function(screen, cel.Overload("screen_quantity", []*cel.Type{cel.DynType}, cel.DynType, cel.UnaryBinding(screenQuantity))),
	)
})

// CEL is a compiled expression over the variable `object`.
type CEL struct {
	text    string
	program cel.Program
	output  *cel.Type
	fields  []Field
}

// CompileCEL compiles an expression. It has no clock, so its result follows from the object alone.
func CompileCEL(text string) (*CEL, error) {
	if len(text) > MaxLength {
		return nil, errTooLong
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("it is not valid CEL over `object`: column %d: %s", first.Location.Column()+1, first.Message)
	}
	program, err := env.Program(checked, cel.CustomDecoratorV2(chargesOf(checked.NativeRep()).decorate))
	if err != nil {
		return nil, fmt.Errorf("it is not valid CEL over `object`: %w", err)
	}
	return &CEL{text: text, program: program, output: checked.OutputType(), fields: fieldsOf(checked.NativeRep())}, nil
}

// CompileCondition compiles an expression that must give true or false.
func CompileCondition(text string) (*CEL, error) {
	compiled, err := CompileCEL(text)
	if err == nil && !compiled.MayGive(cel.BoolType) {
		return nil, fmt.Errorf("it gives %s; write a condition that is true or false", compiled.output)
	}
	return compiled, err
}

func (c *CEL) String() string { return c.text }

// MetadataOnly reports whether the expression reads nothing but object.metadata.
func (c *CEL) MetadataOnly() bool {
	return !slices.ContainsFunc(c.fields, func(f Field) bool { return len(f) == 0 || f[0] != "metadata" })
}

// MayGive reports whether the result can be of one of these kinds, as far as compiling can tell.
func (c *CEL) MayGive(wanted ...*cel.Type) bool {
	return c.output.Kind() == types.DynKind ||
		slices.ContainsFunc(wanted, func(t *cel.Type) bool { return t.Kind() == c.output.Kind() })
}

// Eval evaluates the expression. An optional result is unwrapped, and an empty one is null.
func (c *CEL) Eval(object map[string]any) (ref.Val, error) {
	value, _, err := c.program.Eval(map[string]any{"object": object, budgetName: &budget{operands: map[int64]ref.Val{}}})
	if err != nil {
		return nil, c.explain(err)
	}
	if optional, ok := value.(*types.Optional); ok {
		if !optional.HasValue() {
			return types.NullValue, nil
		}
		return optional.GetValue(), nil
	}
	return value, nil
}

func (c *CEL) Holds(object map[string]any) (bool, error) {
	value, err := c.Eval(object)
	if err != nil {
		return false, err
	}
	holds, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("CEL gave %s, not true or false", value.Type().TypeName())
	}
	return bool(holds), nil
}

// harmless matches the CEL errors that hold nothing from the object.
var harmless = regexp.MustCompile(`^(no such overload|division by zero|modulus by zero|integer overflow|type conversion error from '\w+' to '[\w.]+')`)

// explain says why evaluation failed, without the values that CEL's own messages may quote.
func (c *CEL) explain(err error) error {
	if stopped, ok := errors.AsType[interpreter.EvalCancelledError](err); ok {
		return fmt.Errorf("CEL passed its cost limit of %s; simplify the expression", stopped.Message)
	}
	if key, ok := strings.CutPrefix(err.Error(), "no such key: "); ok {
		if !strings.Contains(c.text, key) {
			key = "a computed key"
		}
		return fmt.Errorf("CEL found no %s; guard it with has(), or write .?field.orValue(default)", key)
	}
	if reason := harmless.FindString(err.Error()); reason != "" {
		return errors.New("CEL failed: " + reason + "; check the types of the fields it reads")
	}
	return errors.New("CEL failed on a value of the object; check the fields it converts or indexes")
}

// Fields returns the values that the expression reads. It may also see whether the maps around them exist.
func (c *CEL) Fields() []Field { return c.fields }

func fieldsOf(tree *ast.AST) (fields []Field) {
	for _, node := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.IdentKind)) {
		if node.AsIdent() != "object" {
			continue
		}
		var field Field
		for parent, ok := node.Parent(); ok; parent, ok = node.Parent() {
			key, selects := keyOf(parent, node)
			if !selects {
				break
			}
			field, node = append(field, key), parent
		}
		fields = append(fields, field)
	}
	return fields
}

// keyOf returns the constant key by which parent selects from operand, if it does.
func keyOf(parent, operand ast.Expr) (key string, selects bool) {
	if parent.Kind() == ast.SelectKind {
		return parent.AsSelect().FieldName(), true
	}
	switch call := parent.AsCall(); call.FunctionName() {
	case operators.OptSelect, operators.Index, operators.OptIndex:
		if call.Args()[0].ID() == operand.ID() && call.Args()[1].Kind() == ast.LiteralKind {
			key, selects = call.Args()[1].AsLiteral().Value().(string)
		}
	}
	return key, selects
}
