package archive

import (
	"strings"
	"time"
)

// Filter selects records. A field that is empty selects all.
type Filter struct {
	// Kind is as kubectl takes it, with an optional ".group".
	Kind, Name string
	// Namespace selects the objects in it, and the Namespace itself.
	Namespace     string
	Rule, Cluster string
	Since         time.Time
}

// shortNames are those of the built-in kinds. There may be no cluster to ask for others.
var shortNames = map[string]string{
	"cj": "cronjobs", "cm": "configmaps", "crd": "customresourcedefinitions", "deploy": "deployments", "ds": "daemonsets",
	"hpa": "horizontalpodautoscalers", "ing": "ingresses", "netpol": "networkpolicies", "no": "nodes", "ns": "namespaces",
	"pdb": "poddisruptionbudgets", "po": "pods", "pv": "persistentvolumes", "pvc": "persistentvolumeclaims",
	"rs": "replicasets", "sa": "serviceaccounts", "sts": "statefulsets", "svc": "services",
}

func (f Filter) matches(h *Header) bool {
	either := func(want, got string) bool { return want == "" || want == got }
	// As with kubectl, a namespace means nothing for a named object that is in none.
	inNamespace := either(f.Namespace, h.Namespace) || h.Namespace == "" && (f.Name != "" || h.IsNamespace() && h.Name == f.Namespace)
	sameCause := either(f.Rule, h.Rule) && either(f.Cluster, h.Cluster) && !h.Time.Before(f.Since)
	return inNamespace && sameCause && f.matchesKind(h) && either(f.Name, h.Name)
}

func (f Filter) matchesKind(h *Header) bool {
	name, group, qualified := strings.Cut(strings.ToLower(f.Kind), ".")
	named := name == "" || name == strings.ToLower(h.Kind) || name == h.Resource || shortNames[name] == h.Resource
	return named && (!qualified || group == h.GroupKind().Group)
}

// mayMatch saves reading a record whose path rules it out.
func (f Filter) mayMatch(key string, info keyInfo) bool {
	if info.content && f.Name == "" && f.Namespace == "" || info.time.Add(time.Second).Before(f.Since) {
		return false
	}
	if f.Name != "" {
		return strings.Contains(key, "_"+part(f.Name)+"_")
	}
	return strings.Contains(key, part(f.Namespace))
}
