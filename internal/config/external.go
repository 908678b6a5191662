package config

// External is outside data that belongs to Kubernetes objects.
type External struct {
	Rule
}
