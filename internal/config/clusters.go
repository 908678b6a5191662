package config

// Clusters says which clusters to serve, when it is not the one of the kubeconfig.
type Clusters struct{}

// admit refuses the rules that cannot work on these clusters. It is also called on nil.
func (c *Clusters) admit(*Config, validator) {}
