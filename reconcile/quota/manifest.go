package quota

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// CheckManifest returns what is wrong with a quota's JSON, as far as that shows without a cluster.
func CheckManifest(kind string, raw []byte) (problems []error) {
	object, err := kube.ParseObject(raw)
	if err != nil {
		return []error{err}
	}
	// The scope is the kind's, wherever the manifest is applied.
	if object.Namespace = ""; kind == v1alpha1.KindCustomQuota {
		object.Namespace = "default"
	}
	var document struct {
		Spec jsontext.Value `json:"spec"`
	}
	if err := kube.Unmarshal(raw, &document); err != nil || document.Spec == nil {
		return []error{errors.New("spec: is missing")}
	}
	// The limit is hidden, since a quantity would parse any exponent.
	var local struct {
		v1alpha1.QuotaSpec
		Limit jsontext.Value `json:"limit"`
	}
	var global struct {
		v1alpha1.GlobalQuotaSpec
		Limit jsontext.Value `json:"limit"`
	}
	into, written := any(&global), &global.QuotaSpec
	if kind == v1alpha1.KindCustomQuota {
		into, written = &local, &local.QuotaSpec
	}
	if err := json.Unmarshal(document.Spec, into, json.RejectUnknownMembers(true)); err != nil {
		return []error{misfit(kind, err)}
	}

	for _, problem := range (spec.Compiler{KCP: global.Workspaces != nil}).Compile(object).Problems {
		problems = append(problems, problem)
	}
	if !slices.Contains([]v1alpha1.Enforcement{"", v1alpha1.Deny, v1alpha1.Warn, v1alpha1.Audit}, written.Enforcement) {
		problems = append(problems, fmt.Errorf("spec.enforcement: %q is not Deny, Warn or Audit", written.Enforcement))
	}
	return problems
}

func misfit(kind string, err error) error {
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return fmt.Errorf("spec: %w", err)
	}
	path := "spec" + strings.ReplaceAll(string(semantic.JSONPointer), "/", ".")
	if errors.Is(err, json.ErrUnknownName) {
		return fmt.Errorf("%s: unknown field; see `kubectl explain %s.spec --recursive`", path, strings.ToLower(kind))
	}
	return fmt.Errorf("%s: has the wrong type; see `kubectl explain %s.spec --recursive`", path, strings.ToLower(kind))
}
