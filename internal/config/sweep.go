package config

// Sweep is a periodic bulk deletion.
type Sweep struct {
	Rule
}
