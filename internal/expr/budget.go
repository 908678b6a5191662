package expr

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// The limits of one evaluation of CEL. They count work, not time, so that every replica gets the same
// result however busy it is. cel-go's own cost tracking charges a call only after it has allocated its
// result, takes an untyped operand to be small, and needs time that grows with the square of a loop's length.
const (
	// CostLimit is the most operands and turns of a loop that it may evaluate.
	CostLimit = 100_000
	// ByteLimit is the most data that its functions and operators may read and build.
	ByteLimit = 16 << 20

	// valueBytes is what any value weighs, besides its text.
	valueBytes = 16
	// budgetName is a variable that no expression can spell.
	budgetName = "#budget"
)

type budget struct {
	cost, bytes int
	// operands are the latest of each call that multiplies, by the ID of their node.
	operands map[int64]ref.Val
}

func (b *budget) spend(cost, bytes int) {
	b.cost, b.bytes = b.cost+cost, b.bytes+bytes
	// A panic is how cel-go stops a program. An error value could be absorbed by || or exists.
	if b.cost > CostLimit {
		panic(interpreter.EvalCancelledError{Message: strconv.Itoa(CostLimit)})
	}
	if b.bytes > ByteLimit {
		panic(interpreter.EvalCancelledError{Message: fmt.Sprintf("%d MiB read and built", ByteLimit>>20)})
	}
}

// weigh spends the size of a value, with all that it holds.
func (b *budget) weigh(value any) {
	b.spend(0, valueBytes)
	switch v := value.(type) {
	case string, types.String:
		b.spend(0, len(textOf(v)))
	case types.Bytes:
		b.spend(0, len(v))
	case *types.Optional:
		if v.HasValue() {
			b.weigh(v.GetValue())
		}
	case traits.Mapper:
		types.ToFoldableMap(v).Fold(b)
	case traits.Lister:
		types.ToFoldableList(v).Fold(b)
	case []any:
		for _, item := range v {
			b.weigh(item)
		}
	case map[string]any:
		for key, item := range v {
			b.spend(0, len(key))
			b.weigh(item)
		}
	}
}

func (b *budget) FoldEntry(key, value any) bool {
	b.spend(0, len(textOf(key)))
	b.weigh(value)
	return true
}

func textOf(value any) string {
	if text, ok := value.(types.String); ok {
		return string(text)
	}
	text, _ := value.(string)
	return text
}

// charge is what is spent when a node has been evaluated, and before its parent uses it.
type charge struct {
	cost int
	// deep says that the parent may read all of the value.
	deep bool
	// multiplies is the parent's function if its work can exceed the size of its operands, which are then listed.
	multiplies string
	operands   []int64
}

// charges is by the ID of a node.
type charges map[int64]charge

var (
	// The planner turns these calls into lookups of fields, and needs their operands as they are.
	lookups = []string{operators.Index, operators.OptIndex, operators.OptSelect, operators.Conditional}
	logical = []string{operators.LogicalAnd, operators.LogicalOr}
	// shallow calls do not look inside a list or a map.
	shallow     = []string{"size", "type", "dyn", "hasValue", "value", "or", "orValue", "optional.of", "optional.ofNonZeroValue"}
	multiplying = []string{"replace", "split", "join", "format", "indexOf", "lastIndexOf", "matches", "find", "findAll"}
)

func chargesOf(tree *ast.AST) charges {
	c, accumulators := charges{}, map[string]bool{}
	ast.PreOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.ComprehensionKind:
			loop := e.AsComprehension()
			accumulators[loop.AccuVar()] = true
			c[loop.IterRange().ID()], c[loop.LoopCondition().ID()] = charge{}, charge{cost: 1}
		case ast.ListKind:
			for _, item := range e.AsList().Elements() {
				c[item.ID()] = charge{deep: true}
			}
		case ast.MapKind:
			for _, entry := range e.AsMap().Entries() {
				c[entry.AsMapEntry().Key().ID()], c[entry.AsMapEntry().Value().ID()] = charge{deep: true}, charge{deep: true}
			}
		case ast.CallKind:
			c.addCall(e.AsCall(), accumulators)
		}
	}))
	return c
}

func (c charges) addCall(call ast.CallExpr, accumulators map[string]bool) {
	function, operands := call.FunctionName(), call.Args()
	if slices.Contains(lookups, function) {
		return
	}
	if call.IsMemberFunction() {
		operands = slices.Concat([]ast.Expr{call.Target()}, operands)
	}
	each := charge{deep: !slices.Contains(shallow, function)}
	if slices.Contains(multiplying, function) {
		each.multiplies = function
		for _, operand := range operands {
			each.operands = append(each.operands, operand.ID())
		}
	}
	for _, operand := range operands {
		// What a loop has gathered was charged as it was added.
		if accumulators[operand.AsIdent()] {
			continue
		}
		if each.cost = 1; operand.Kind() == ast.LiteralKind || slices.Contains(logical, operand.AsCall().FunctionName()) {
			each.cost = 0
		}
		c[operand.ID()] = each
	}
}

func (c charges) decorate(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	price, charged := c[node.ID()]
	if _, done := node.(*chargedAttribute); done || !charged {
		return node, nil
	}
	if attribute, ok := node.(interpreter.InterpretableAttribute); ok {
		return &chargedAttribute{attribute, chargedNode{node, price}}, nil
	}
	return &chargedNode{node, price}, nil
}

// chargedAttribute is a chargedNode to which the planner can go on adding keys.
type chargedAttribute struct {
	interpreter.InterpretableAttribute
	node chargedNode
}

func (a *chargedAttribute) Eval(vars interpreter.Activation) ref.Val { return a.node.Eval(vars) }

func (a *chargedAttribute) Exec(frame *interpreter.ExecutionFrame) ref.Val { return a.node.Exec(frame) }

type chargedNode struct {
	interpreter.InterpretableV2
	charge
}

func (n *chargedNode) Eval(vars interpreter.Activation) ref.Val {
	return n.Exec(interpreter.AsFrame(vars))
}

func (n *chargedNode) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	value := n.InterpretableV2.Exec(frame)
	found, _ := frame.ResolveName(budgetName)
	b := found.(*budget)
	b.spend(n.cost, 0)
	if n.deep {
		b.weigh(value)
	} else if keys, isMap := value.(traits.Mapper); isMap {
		b.spend(0, int(keys.Size().(types.Int)))
	} else {
		b.spend(0, len(textOf(value)))
	}
	if n.multiplies == "" {
		return value
	}
	if b.operands[n.ID()] = value; n.ID() == n.operands[len(n.operands)-1] {
		var operands [3]ref.Val
		for i, id := range n.operands[:min(len(n.operands), len(operands))] {
			operands[i] = b.operands[id]
		}
		b.spend(0, workOf(n.multiplies, operands))
	}
	return value
}

var precision = regexp.MustCompile(`%\.(\d+)`)

// workOf bounds the bytes that a call which multiplies is about to read or build.
func workOf(function string, operands [3]ref.Val) (bytes int) {
	text, second := textOf(operands[0]), textOf(operands[1])
	switch function {
	case "replace":
		return strings.Count(text, second) * len(textOf(operands[2]))
	case "split":
		return strings.Count(text, second) * valueBytes
	case "join":
		if list, ok := operands[0].(traits.Lister); ok {
			return int(list.Size().(types.Int)) * len(second)
		}
	case "indexOf", "lastIndexOf":
		return len(text) * len(second)
	case "format":
		for _, match := range precision.FindAllStringSubmatch(text, -1) {
			digits, _ := strconv.Atoi(match[1]) // One that is out of range gives the largest int.
			bytes += min(digits, ByteLimit)
		}
	case "findAll":
		return workOfPattern(text, second) + len(text)*valueBytes
	case "matches", "find":
		return workOfPattern(text, second)
	}
	return bytes
}

// workOfPattern goes by the size of the compiled pattern, in which a{1000} is a thousand steps.
func workOfPattern(text, pattern string) int {
	if len(pattern) > MaxLength {
		return ByteLimit
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0 // The call fails.
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return 0
	}
	return len(program.Inst) * (len(text) + valueBytes)
}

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

const screen = "@screenQuantity"

// screened has absurd text be no quantity for a function of Kubernetes' library. The cost limit cannot see the time that such text takes.
func screened(function string) cel.Macro {
	return cel.GlobalMacro(function, 1, func(f cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
		return f.NewCall(function, f.NewCall(screen, args...)), nil
	})
}

func screenQuantity(value ref.Val) ref.Val {
	if AbsurdQuantity(textOf(value)) {
		return types.String("out of range")
	}
	return value
}
